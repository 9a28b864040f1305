#include "data/sources/raw_data.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/conform.h"
#include "data/sources/find_media.h"
#include "data/synthetic/input_spec.h"
#include "data/synthetic/random_samples.h"
#include "data/text/sentences.h"
#include "data/text/text_samples.h"
#include "model/passes/decoder.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

struct Reader {
  std::unique_ptr<Dataset> dataset;
  std::vector<std::string> filled;  // The names of the graph inputs that the data set provides.
  Provenance provenance;
};

class Described : public DatasetView {
 public:
  Described(std::shared_ptr<Dataset> base, Provenance provenance)
      : DatasetView(std::move(base)), provenance_(std::move(provenance)) {
    provenance_.tally.passed_over += DatasetView::provenance().tally.passed_over;
  }

  [[nodiscard]] Provenance provenance() const override { return provenance_; }

 private:
  Provenance provenance_;
};

std::string in_words(const Preprocessor& preprocessor, const ImageInput& input) {
  const auto& [scale, mean, deviation, bgr] = preprocessor.levels;
  const auto for_channels = [](const std::array<double, 3>& values) {
    const bool are_equal = std::ranges::count(values, values[0]) == 3;
    return fmt::format("{:.4g}", fmt::join(std::span(values).first(are_equal ? 1 : 3), ","));
  };
  const std::string_view colours = bgr ? "BGR" : "RGB";
  return fmt::format("{} with scale {:.4g}, mean {} and std {}", input.channels == 1 ? "grey" : colours, scale,
                     for_channels(mean), for_channels(deviation));
}

std::string source_of_configs(const DataOptions& options) {
  return options.model_id.empty() ? "the files beside the model" : "--model-id";
}

std::string describe(std::span<const ValueInfo> inputs) {
  std::vector<std::string> texts;
  for (const auto& [name, type, rest] : inputs)
    texts.push_back(fmt::format("{} {}{}", name, name_of(type.element), type.shape ? to_string(*type.shape) : ""));
  return quoted_list(texts);
}

// Returns the graph inputs, with the sizes from --dim filled in.
std::vector<ValueInfo> sized_inputs(const Model& model, const DataOptions& options, Log& log) {
  std::vector<ValueInfo> inputs = model.graph.inputs;
  for (const std::string& text : options.dim) {
    const auto [name, size] = parse_dim(text);
    bool found = false;
    for (ValueInfo& input : inputs) {
      for (std::size_t axis = 0; input.type.shape && axis < input.type.shape->size(); ++axis) {
        Dim& dim = (*input.type.shape)[axis];
        if (dim.name == name) dim.size = size;
        found |= dim.name == name;
      }
    }
    if (!found) log.warn("--dim {}: no input has that dimension; they are {}.", name, describe(inputs));
  }
  return inputs;
}

// Random inputs are drawn independently of the samples, so the two must not share a dynamic dimension.
void require_own_sizes(std::span<const ValueInfo> described, std::span<const ValueInfo> filled) {
  const auto open_sizes = [](std::span<const ValueInfo> inputs) {
    std::set<std::string> names;
    for (const ValueInfo& input : inputs) {
      for (std::size_t axis = 1; input.type.shape && axis < input.type.shape->size(); ++axis) {
        const Dim& dim = (*input.type.shape)[axis];
        if (!dim.is_fixed() && !is_placeholder(dim.name)) names.insert(dim.name);
      }
    }
    return names;
  };
  const std::set<std::string> varying = open_sizes(filled);
  for (const std::string& name : open_sizes(described)) {
    if (varying.contains(name))
      reject("an input of --input shares the size '{0}' with the samples. Fix it with --dim {0}=N.", name);
  }
}

std::string place_of_tokenizer(const DataOptions& options) {
  if (!options.model_id.empty()) return options.model_id;
  return options.origin.repository.empty() ? options.origin.folder : options.origin.repository;
}

std::size_t batch_of(const ValueInfo& ids) {
  const auto& dims = ids.type.shape;
  return static_cast<std::size_t>(dims && dims->size() == 2 ? std::max<std::int64_t>(dims->front().size, 1) : 1);
}

// A zero-shot model, such as CLIP, compares each image with captions.
void add_captions(Reader& reader, std::span<const ValueInfo> inputs, const DataOptions& options, Log& log) {
  std::vector<ValueInfo> filled = find_text_inputs(inputs);
  if (filled.empty() || filled.front().name != "input_ids") return;
  std::vector<TextSample> captions(reader.dataset->size() * batch_of(filled.front()));
  for (Random random(options.seed); TextSample& caption : captions) caption = {built_in_caption(random)};
  std::ranges::move(names_of(filled), std::back_inserter(reader.filled));
  reader.dataset = joined(
      std::move(reader.dataset),
      text_samples(std::move(captions), "built-in captions", require_text_encoder(options, log), std::move(filled)));
}

Reader open_images(const RawData& data, const Model& model, std::span<const ValueInfo> inputs,
                   const DataOptions& options, Log& log) {
  auto [files, tally] = data.path.empty() ? FoundMedia{} : find_media(data.path, data.modality, data.count, log);
  if (std::ranges::any_of(inputs, is_named_like_audio))
    reject("the samples are images, but the model takes recordings.");
  const auto input = find_image_input(inputs);
  if (!input)
    reject("the samples are images, but no input has their shape, with 1 or 3 channels. The model takes {}.",
           describe(inputs));
  const ChosenPreprocessor preprocessor = choose_preprocessor(options, model, *input, log);
  Reader reader{.dataset = data.path.empty() ? built_in_images(*data.count, options.seed, *input, preprocessor)
                                             : image_samples(std::move(files), *input, preprocessor, log),
                .filled = {input->info.name, input->mask ? input->mask->name : ""},
                .provenance = {input->info.name, in_words(preprocessor, *input), preprocessor.source,
                               preprocessor.source.empty(), tally}};
  add_captions(reader, inputs, options, log);
  return reader;
}

Reader open_audio(const RawData& data, const Model& /*model*/, std::span<const ValueInfo> inputs,
                  const DataOptions& options, Log& log) {
  auto [files, tally] = data.path.empty() ? FoundMedia{} : find_media(data.path, data.modality, data.count, log);
  const auto input = find_audio_input(inputs);
  if (!input) reject("the samples are recordings, but no input takes sound. The model takes {}.", describe(inputs));
  const AudioFeatures features = choose_audio_features(options, *input, log);
  return {.dataset = data.path.empty() ? built_in_sounds(*data.count, options.seed, *input, features)
                                       : audio_samples(std::move(files), *input, features, log),
          .filled = {input->info.name, input->mask ? input->mask->name : ""},
          .provenance = {
              input->info.name,
              fmt::format("{} at {} Hz", features.mel_bands > 0 ? "a mel spectrum" : "a waveform", features.rate),
              source_of_configs(options), false, tally}};
}

std::vector<TextSample> in_form(std::vector<TextSample> texts, Task::Text form, std::uint64_t seed) {
  using enum Task::Text;
  std::vector<TextSample> parts;
  Random random(seed, 1);
  for (std::size_t at = 0; at < texts.size(); ++at) {
    TextSample& text = texts[at];
    if (form == with_next && text.size() == 1) text.push_back(texts[(at + 1) % texts.size()].front());
    if (form == with_hypothesis && text.size() == 1) text.push_back(built_in_hypothesis(random));
    for (std::size_t part = 0; form == each_alone && part < text.size(); ++part) parts.push_back({text[part]});
  }
  return form == each_alone ? parts : texts;
}

Reader open_text(const RawData& data, const Model& /*model*/, std::span<const ValueInfo> inputs,
                 const DataOptions& options, Log& log) {
  std::vector<ValueInfo> filled = find_text_inputs(inputs);
  if (filled.empty())
    reject("the samples are text, but no input takes token ids. The model takes {}.", describe(inputs));
  std::vector<TextSample> texts;
  Tally tally;
  // Labels go by the order of all rows.
  const auto rows = options.labels.empty() ? data.count : std::nullopt;
  if (!data.path.empty()) texts = read_text_samples(data.path, options.text_column, log, rows, &tally);
  TextEncoder encoder = require_text_encoder(options, log);
  for (Random random(options.seed); data.path.empty() && texts.size() < *data.count * batch_of(filled.front());)
    texts.push_back({built_in_text(random)});

  const Task* task = find_task(options.task);
  const Task::Text form = task && !options.splits_pairs ? task->text : Task::Text::as_given;
  encoder.splits_pairs = options.splits_pairs;
  const auto& dims = filled.front().type.shape;
  if (options.splits_pairs && dims && (dims->size() != 2 || dims->front().is_fixed()))
    reject("--labels: scored pairs need a model that leaves its batch size open.");
  encoder.masks_tokens = form == Task::Text::masked;
  if (encoder.masks_tokens && !encoder.mask_id) log.warn("The tokenizer has no mask token, so no token is masked.");
  const std::vector<std::string> names = names_of(filled);
  return {.dataset = text_samples(in_form(std::move(texts), form, options.seed),
                                  data.path.empty() ? "built-in text" : data.path.string(), std::move(encoder),
                                  std::move(filled)),
          .filled = names,
          .provenance = {names.front(), "tokens", source_of_configs(options), false, tally}};
}

}  // namespace

FileFinder files_beside(const DataOptions& options, Log& log) {
  const std::string source = place_of_tokenizer(options);
  return source.empty() ? [](const std::string&) { return std::optional<fs::path>(); } : files_of(source, log);
}

TextEncoder require_text_encoder(const DataOptions& options, Log& log) {
  auto encoder = load_text_encoder(files_beside(options, log));
  if (!encoder) {
    reject(
        "text needs the model's tokenizer, and tokenizer.json or vocab.txt does not exist in '{}'. Name a Hub id or a "
        "folder with --model-id.",
        place_of_tokenizer(options));
  }
  return std::move(*encoder);
}

std::unique_ptr<Dataset> open_raw_data(const RawData& data, const Model& model, const DataOptions& options, Log& log) {
  // The inputs that --input describes are drawn at random, and are hidden from the reader.
  Model described = model;
  fix_cache_widths(described);
  described.graph.inputs = sized_inputs(described, options, log);
  std::vector<ValueInfo> inputs = described.graph.inputs;
  const auto is_described = [&](const ValueInfo& input) {
    return std::ranges::any_of(options.input,
                               [&](const std::string& text) { return parse_input_spec(text).name == input.name; });
  };
  std::erase_if(inputs, is_described);
  std::erase_if(described.graph.inputs, std::not_fn(is_described));

  require_own_sizes(described.graph.inputs, inputs);
  constexpr std::array openers{open_images, open_text, open_audio};
  Reader reader = openers.at(static_cast<std::size_t>(data.modality))(data, model, inputs, options, log);
  reader.dataset = std::make_unique<Described>(std::move(reader.dataset), reader.provenance);
  std::erase_if(inputs, [&](const ValueInfo& input) {
    return std::ranges::find(reader.filled, input.name) != reader.filled.end();
  });
  if (!inputs.empty()) {
    reject("the samples cannot fill {}. Describe such an input, as in --input '{}=ones', or pass tensors with --data.",
           describe(inputs), inputs.front().name);
  }
  if (options.input.empty()) return std::move(reader.dataset);
  auto extra =
      random_samples(described, {.size = reader.dataset->size(), .seed = options.seed, .inputs = options.input}, log);
  return joined(std::move(reader.dataset), std::move(extra));
}

}  // namespace onnxquant
