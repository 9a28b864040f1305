#include "data/sources/modality.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/audio/audio_samples.h"
#include "data/audio/recording.h"
#include "data/images/decode.h"
#include "data/images/image_samples.h"
#include "data/tensors/tensor_files.h"
#include "data/text/parquet.h"
#include "data/text/text_samples.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// The task feature-extraction applies to every modality.
bool takes_any(const DataOptions& options) { return lower_case(options.task) == "feature-extraction"; }

// A table of recordings also has their transcripts, and one of images their captions.
Modality modality_of_table(const fs::path& data, const Model& model, const DataOptions& options) {
  const ParquetReader reader;
  const bool wants_text = !options.text_column.empty() || modality_of_model(model) == Modality::text;
  if (wants_text || !reader.media_column(data)) return Modality::text;
  const std::vector<MediaFile> first = reader.first_media(data);
  if (first.empty()) fail("holds no rows.");
  const bool has_image =
      std::ranges::any_of(first, [](const MediaFile& file) { return starts_like_image(file.read().text()); });
  return has_image || modality_of_model(model) == Modality::images ? Modality::images : Modality::audio;
}

// A folder of images may hold a tensor of labels, and a folder of tensors may hold a preview image.
std::optional<Modality> modality_of_folder(const fs::path& data, const Model& model, const DataOptions& options) {
  const auto wanted = options.task.empty() ? modality_of_model(model) : modality_of_task(model, options);
  const std::vector<fs::path> files = files_below(data);
  const auto images = static_cast<std::size_t>(std::ranges::count_if(files, is_image_file));
  const auto recordings = static_cast<std::size_t>(std::ranges::count_if(files, is_audio_file));
  const std::size_t tensors = count_tensor_files(data);
  if (tensors == 0 && is_parquet(data)) {
    if (images + recordings == 0 || wanted == Modality::text) return modality_of_table(data, model, options);
    // Without such a column, the table has the labels of the files.
    if (ParquetReader().media_column(data))
      reject("'{}' has samples both in Parquet and in files of their own. Name a folder that has only one kind.",
             data.string());
  }
  if (images + recordings == 0 && std::ranges::any_of(files, is_tensor_file)) return std::nullopt;
  if (tensors > 0 && recordings <= tensors &&
      images <= (modality_of_task(model, options) == Modality::images ? 0 : tensors))
    return std::nullopt;
  const bool is_audio = wanted == Modality::audio ? recordings > 0 || images == 0 : recordings > images;
  return is_audio ? Modality::audio : Modality::images;
}

}  // namespace

const Task* find_task(const std::string& name) {
  using enum Modality;
  using enum Task::Text;
  // clang-format off
  static const std::map<std::string, Task> tasks{
      {"image-classification",           {images, as_given, /*falls_back=*/false}},
      {"image-segmentation",             {images, as_given, /*falls_back=*/false}},
      {"object-detection",               {images, as_given, /*falls_back=*/false}},
      {"depth-estimation",               {images}},
      {"image-feature-extraction",       {images}},
      {"image-to-image",                 {images}},
      {"image-to-text",                  {images}},
      {"keypoint-detection",             {images}},
      {"mask-generation",                {images}},
      {"semantic-segmentation",          {images}},
      {"zero-shot-image-classification", {images}},
      {"zero-shot-object-detection",     {images}},

      {"feature-extraction",             {text, as_given, /*falls_back=*/false}},
      {"text-classification",            {text, as_given, /*falls_back=*/false}},
      {"text-generation",                {text, as_given, /*falls_back=*/false}},
      {"fill-mask",                      {text, masked}},
      {"next-sentence-prediction",       {text, with_next}},
      {"question-answering",             {text, with_next}},
      {"sentence-similarity",            {text, each_alone}},
      {"summarization",                  {text}},
      {"text-feature-extraction",        {text}},
      {"text2text-generation",           {text}},
      {"token-classification",           {text}},
      {"translation",                    {text}},
      {"zero-shot-classification",       {text, with_hypothesis}},

      {"audio-classification",           {audio}},
      {"audio-frame-classification",     {audio}},
      {"audio-xvector",                  {audio}},
      {"automatic-speech-recognition",   {audio}},
  };
  // clang-format on
  const auto found = tasks.find(lower_case(name));
  return found == tasks.end() ? nullptr : &found->second;
}

std::optional<Modality> modality_of_task(const Model& model, const DataOptions& options) {
  const Task* task = find_task(options.task);
  if (!task) return std::nullopt;
  return takes_any(options) ? modality_of_model(model).value_or(task->modality) : task->modality;
}

std::optional<Modality> modality_of_data(const fs::path& data, const Model& model, const DataOptions& options) {
  std::optional<Modality> found;
  if (fs::is_directory(data)) {
    found = modality_of_folder(data, model, options);
  } else if (is_parquet(data)) {
    found = with_context(data.string(), [&] { return modality_of_table(data, model, options); });
  } else if (is_text_file(data)) {
    found = Modality::text;
  } else if (is_image_file(data) || is_audio_file(data)) {
    found = is_image_file(data) ? Modality::images : Modality::audio;
  } else if (!is_tensor_file(data)) {
    reject(
        "'{}' is no kind of data that is read: .npz, .npy, .pb, .txt, .csv, .tsv, .jsonl, .parquet, or a folder of "
        "tensors, images or recordings.",
        data.string());
  }
  // A graph may be the part of a model that takes the task's other modality, as CLIP's text model is.
  if (found == modality_of_model(model) || takes_any(options)) return found;
  if (const auto wanted = modality_of_task(model, options); found && wanted && found != wanted) {
    reject("--task {} cannot go with '{}': it takes {}.", options.task, data.string(),
           wanted == Modality::text ? "a .txt, .csv, .tsv, .jsonl or .parquet file"
                                    : fmt::format("a folder of {}", nouns_of(*wanted)));
  }
  return found;
}

std::string_view nouns_of(Modality modality) {
  constexpr std::array nouns{"images", "sentences", "recordings"};
  return nouns.at(static_cast<std::size_t>(modality));
}

std::optional<Modality> modality_of_model(const Model& model) {
  const auto& inputs = model.graph.inputs;
  if (const auto audio = find_audio_input(inputs);
      audio && is_named_like_audio(audio->info) && inputs.size() == (audio->mask ? 2U : 1U))
    return Modality::audio;
  const std::vector<ValueInfo> text = find_text_inputs(inputs);
  if (text.size() == inputs.size() && !text.empty() && text.front().name.starts_with("input_ids"))
    return Modality::text;
  const auto image = find_image_input(inputs);
  return image && image->info.name == "pixel_values" && inputs.size() == (image->mask ? 2U : 1U)
             ? std::optional(Modality::images)
             : std::nullopt;
}

}  // namespace onnxquant
