#include "pipeline/raw_data.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "datasets/conform.h"
#include "datasets/image_samples.h"
#include "datasets/input_spec.h"
#include "datasets/joined.h"
#include "datasets/random_samples.h"
#include "datasets/tensor_files.h"
#include "datasets/text_samples.h"
#include "images/decode.h"
#include "images/preprocessor_config.h"
#include "pipeline/model_source.h"
#include "support/error.h"
#include "support/text.h"
#include "text/sentences.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::uint8_t letterbox_grey = 114;

struct Reader {
  std::unique_ptr<Dataset> dataset;
  std::vector<std::string> filled;  // The inputs that it makes.
};

std::string describe(std::span<const ValueInfo> inputs) {
  std::vector<std::string> texts;
  for (const auto& [name, type, rest] : inputs)
    texts.push_back(fmt::format("{} {}{}", name, name_of(type.element), type.shape ? to_string(*type.shape) : ""));
  return quoted_list(texts);
}

// The inputs with the sizes of --dim.
std::vector<ValueInfo> sized_inputs(const Model& model, const Job& job, Log& log) {
  std::vector<ValueInfo> inputs = model.graph.inputs;
  for (const std::string& text : job.dim) {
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

std::string folder_of_model(const Job& job) {
  const bool is_file = !job.model.empty() && !is_standard_stream(job.model) && !is_named_model(job.model);
  if (!is_file) return "";
  // A repository keeps its exports in onnx/, and the files that go with them above that.
  const fs::path folder = fs::absolute(job.model).parent_path();
  const bool is_export_folder =
      folder.filename() == "onnx" && !fs::exists(folder / "config.json") && !fs::exists(folder / "tokenizer.json");
  return (is_export_folder ? folder.parent_path() : folder).string();
}

Preprocessor from_flags(const Job& job, const ImageInput& input) {
  const auto for_each_channel = [&](const std::vector<double>& values, double fallback, std::string_view flag) {
    if (values.size() > 1 && values.size() != input.channels)
      reject("{} has {} values, but the model takes {}.", flag, values.size(), counted(input.channels, "channel"));
    const double first = values.empty() ? fallback : values[0];
    return values.size() == 3 ? std::array{values[0], values[1], values[2]} : std::array{first, first, first};
  };
  const ElementType type = input.info.type.element;
  Preprocessor preprocessor{
      .geometry = {.size = input.size},
      .levels = {.scale = job.scale.value_or(is_floating(type) ? 1.0 / 255 : 1),
                 .mean = for_each_channel(job.mean, type == ElementType::int8 ? 128 : 0, "--mean"),
                 .deviation = for_each_channel(job.std, 1, "--std"),
                 .bgr = job.bgr.value_or(false)}};
  const Resize resize = job.resize.value_or(Resize::stretch);
  if (resize == Resize::stretch) return preprocessor;
  if (input.size.height == 0 || input.size.width == 0)
    reject("--resize needs a size, and the model leaves it open. Give it with --dim or --input-shape.");
  preprocessor.geometry = {.fit = resize == Resize::crop ? Geometry::Fit::cover : Geometry::Fit::within,
                           .size = input.size,
                           .crop = input.size,
                           .fill = letterbox_grey};
  return preprocessor;
}

void warn_of_flags(const Job& job, const ImageInput& input, const Levels& levels, Log& log) {
  constexpr double fewest_steps = 16;
  const double white = 255 * levels.scale;
  if (!job.repository.empty())
    log.warn("The image flags take the place of any preprocessor config in '{}', of all of it.", job.repository);
  if (levels.mean[0] > white)
    log.warn("--mean is above the scaled value of white, {:.3g}. If it counts grey levels, add --scale 1.", white);
  if (!is_floating(input.info.type.element) && white / std::abs(levels.deviation[0]) < fewest_steps) {
    log.warn("'{}' takes integers, and --scale and --std leave only a few. Such a model usually takes plain pixels.",
             input.info.name);
  }
}

// Random inputs are drawn apart from the samples, and cannot follow their sizes.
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

Preprocessor choose_preprocessor(const Job& job, const ImageInput& input, Log& log) {
  const std::string name = "preprocessor_config.json";
  if (job.describes_images()) {
    Preprocessor described = from_flags(job, input);
    warn_of_flags(job, input, described.levels, log);
    return described;
  }
  const std::string& source = job.model_id.empty() ? job.repository : job.model_id;
  const auto config = source.empty() ? std::nullopt : files_of(source, log)(name);
  if (!config && !job.model_id.empty()) {
    reject(
        "--model-id: {} does not exist in '{}'. Leave the flag out, and describe the input with --scale, --mean and "
        "--std.",
        name, source);
  }
  if (!config) {
    const std::string beside = folder_of_model(job);
    if (!source.empty())
      log.warn("'{}' has no {}, so pictures get the defaults of --scale, --mean and --std.", source, name);
    if (!beside.empty() && files_of(beside, log)(name))
      log.warn("The {} beside the model is not used. To use it, add --model-id {}.", name, beside);
    return from_flags(job, input);
  }
  const Preprocessor configured = read_preprocessor_config(*config);
  // A model that takes bytes does the arithmetic itself.
  return {.geometry = fit_geometry(configured.geometry, input, log),
          .levels = is_floating(input.info.type.element) ? configured.levels : from_flags(job, input).levels};
}

Reader open_images(const fs::path& data, std::size_t count, std::span<const ValueInfo> inputs, const Job& job,
                   Log& log) {
  std::vector<fs::path> files = data.empty() ? std::vector<fs::path>{} : find_images(data, log);
  if (!data.empty() && files.empty())
    fail("{}: holds no JPEG, PNG, WebP or BMP image, and no .npz, .npy or .pb file.", data.string());
  const auto input = find_image_input(inputs);
  if (!input)
    reject("the samples are pictures, but no input has their shape, with 1 or 3 channels. The model takes {}.",
           describe(inputs));
  const Preprocessor preprocessor = choose_preprocessor(job, *input, log);
  return {.dataset = data.empty() ? built_in_images(count, job.seed, *input, preprocessor)
                                  : image_samples(std::move(files), *input, preprocessor, log),
          .filled = {input->info.name, input->mask ? input->mask->name : ""}};
}

Reader open_text(const fs::path& data, std::size_t count, std::span<const ValueInfo> inputs, const Job& job, Log& log) {
  std::vector<ValueInfo> filled = find_text_inputs(inputs);
  if (filled.empty())
    reject("the samples are text, but no input takes token ids. The model takes {}.", describe(inputs));
  std::vector<TextSample> texts = data.empty() ? std::vector<TextSample>{} : read_text_samples(data, job.text_column);
  const auto& dims = filled.front().type.shape;
  const auto batch =
      static_cast<std::size_t>(dims && dims->size() == 2 ? std::max<std::int64_t>(dims->front().size, 1) : 1);
  for (Random random(job.seed); data.empty() && texts.size() < count * batch;) texts.push_back({built_in_text(random)});

  std::string source = job.model_id.empty() ? job.repository : job.model_id;
  if (source.empty()) source = folder_of_model(job);
  auto encoder = source.empty() ? std::nullopt : load_text_encoder(files_of(source, log));
  if (!encoder) {
    reject(
        "text needs the model's tokenizer, and tokenizer.json or vocab.txt does not exist in '{}'. Name a Hub id or a "
        "folder with --model-id.",
        source);
  }
  std::vector<std::string> names = names_of(filled);
  return {.dataset = text_samples(std::move(texts), data.empty() ? "built-in text" : data.string(), std::move(*encoder),
                                  std::move(filled)),
          .filled = std::move(names)};
}

}  // namespace

std::optional<Medium> medium_of_task(const std::string& task) {
  using enum Medium;
  static const std::map<std::string, Medium> tasks{{"image-classification", images}, {"object-detection", images},
                                                   {"image-segmentation", images},   {"text-classification", text},
                                                   {"feature-extraction", text},     {"text-generation", text}};
  const auto found = tasks.find(lower_case(task));
  return found == tasks.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Medium> medium_of_data(const fs::path& data, const std::string& task) {
  const auto wanted = medium_of_task(task);
  std::optional<Medium> found;
  if (fs::is_directory(data)) {
    Log unheard;
    // A file of labels may lie among pictures, and a preview among tensors.
    const std::size_t tensors = count_tensor_files(data);
    if (tensors == 0 || find_images(data, unheard).size() > (wanted == Medium::images ? 0 : tensors))
      found = Medium::images;
  } else if (is_text_file(data) || is_image_file(data)) {
    found = is_text_file(data) ? Medium::text : Medium::images;
  } else if (!is_tensor_file(data)) {
    reject(
        "'{}' is no kind of data that is read: .npz, .npy, .pb, .txt, .csv, .tsv, .jsonl, or a folder of tensors or "
        "images.",
        data.string());
  }
  // Features are extracted from pictures too.
  if (found && wanted && found != wanted && lower_case(task) != "feature-extraction") {
    reject("--task {} cannot go with '{}': it takes {}.", task, data.string(),
           wanted == Medium::text ? "a .txt, .csv, .tsv or .jsonl file" : "a folder of images");
  }
  return found;
}

std::optional<Medium> medium_of_model(const Model& model) {
  const auto& inputs = model.graph.inputs;
  const std::vector<ValueInfo> text = find_text_inputs(inputs);
  if (text.size() == inputs.size() && !text.empty() && text.front().name.starts_with("input_ids")) return Medium::text;
  const auto image = find_image_input(inputs);
  return image && image->info.name == "pixel_values" && inputs.size() == (image->mask ? 2U : 1U)
             ? std::optional(Medium::images)
             : std::nullopt;
}

std::unique_ptr<Dataset> open_raw_data(Medium medium, const fs::path& data, std::size_t built_in_count,
                                       const Model& model, const Job& job, Log& log) {
  // What --input describes is drawn at random, and is hidden from the reader.
  Model described = model;
  described.graph.inputs = sized_inputs(model, job, log);
  std::vector<ValueInfo> inputs = described.graph.inputs;
  const auto is_described = [&](const ValueInfo& input) {
    return std::ranges::any_of(job.input,
                               [&](const std::string& text) { return parse_input_spec(text).name == input.name; });
  };
  std::erase_if(inputs, is_described);
  std::erase_if(described.graph.inputs, std::not_fn(is_described));

  require_own_sizes(described.graph.inputs, inputs);
  Reader reader = (medium == Medium::images ? open_images : open_text)(data, built_in_count, inputs, job, log);
  std::erase_if(inputs, [&](const ValueInfo& input) {
    return std::ranges::find(reader.filled, input.name) != reader.filled.end();
  });
  if (!inputs.empty()) {
    reject("the samples cannot fill {}. Describe such an input, as in --input '{}=ones', or pass tensors with --data.",
           describe(inputs), inputs.front().name);
  }
  if (job.input.empty()) return std::move(reader.dataset);
  auto extra = random_samples(described, {.size = reader.dataset->size(), .seed = job.seed, .inputs = job.input}, log);
  return joined(std::move(reader.dataset), std::move(extra));
}

}  // namespace onnxquant
