#include "base/error.h"
#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "data/sources/raw_data.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

constexpr std::uint8_t letterbox_grey = 114;

Geometry geometry_for(Resize resize, Size size) {
  if (resize == Resize::stretch) return {.size = size};
  if (size.height == 0 || size.width == 0)
    reject("--resize needs a size, and the model leaves it open. Give it with --dim or --input-shape.");
  return {.fit = resize == Resize::crop ? Geometry::Fit::cover : Geometry::Fit::within,
          .size = size,
          .crop = size,
          .fill = letterbox_grey};
}

Preprocessor from_flags(const DataOptions& options, const ImageInput& input) {
  const auto for_each_channel = [&](const std::vector<double>& values, double fallback, std::string_view flag) {
    if (values.size() > 1 && values.size() != input.channels)
      reject("{} has {} values, but the model takes {}.", flag, values.size(), counted(input.channels, "channel"));
    const double first = values.empty() ? fallback : values[0];
    return values.size() == 3 ? std::array{values[0], values[1], values[2]} : std::array{first, first, first};
  };
  const ElementType type = input.info.type.element;
  Preprocessor preprocessor{
      .geometry = {.size = input.size},
      .levels = {.scale = options.images.scale.value_or(is_floating(type) ? 1.0 / 255 : 1),
                 .mean = for_each_channel(options.images.mean, type == ElementType::int8 ? 128 : 0, "--mean"),
                 .deviation = for_each_channel(options.images.std, 1, "--std"),
                 .bgr = options.images.bgr.value_or(false)}};
  if (options.images.resize) preprocessor.geometry = geometry_for(*options.images.resize, input.size);
  return preprocessor;
}

// transformers 5 saves the settings in processor_config.json, and then reads that first. timm has them in config.json.
std::optional<std::filesystem::path> find_image_config(const FileFinder& find) {
  if (auto path = find("processor_config.json"); path && read_json(*path).contains("image_processor")) return path;
  if (auto path = find("preprocessor_config.json")) return path;
  const auto path = find("config.json");
  return path && is_timm_config(read_json(*path)) ? path : std::nullopt;
}

void check_levels(const DataOptions& options, const ImageInput& input, const Levels& levels, Log& log) {
  constexpr double fewest_steps = 16;
  const double white = 255 * levels.scale;
  if (!options.origin.repository.empty())
    log.warn("The image flags take the place of any preprocessor config in '{}', of all of it.",
             options.origin.repository);
  if (const double mean = std::ranges::max(levels.mean); mean > white * 1.001) {
    const std::string fault = fmt::format("--mean {:g} is above the scaled value of white, {:.3g}.", mean, white);
    if (!options.images.scale) reject("{} If it counts grey levels, add --scale 1.", fault);
    log.warn("{} Check --scale.", fault);
  }
  if (!is_floating(input.info.type.element) && white / std::abs(levels.deviation[0]) < fewest_steps) {
    log.warn("'{}' takes integers, and --scale and --std leave only a few. Such a model usually takes plain pixels.",
             input.info.name);
  }
}

// Ultralytics and YOLOv5 describe their exports in the metadata. All take RGB from 0 to 1, except for the classifiers
// of YOLOv5, whose metadata is that of its detectors, and whose output has one axis less.
std::optional<Preprocessor> from_metadata(const Model& model, const ImageInput& input) {
  std::map<std::string, std::string> metadata = metadata_of(model);
  const auto& shape = model.graph.outputs.empty() ? std::nullopt : model.graph.outputs.front().type.shape;
  const bool is_ultralytics = metadata["author"] == "Ultralytics" && !metadata["task"].empty();
  const bool is_yolov5 = !metadata["stride"].empty() && !metadata["names"].empty() && shape && shape->size() == 3;
  if (!is_ultralytics && !is_yolov5) return std::nullopt;
  Size size = input.size;
  if (const Json stated = Json::parse(metadata["imgsz"], nullptr, /*allow_exceptions=*/false);
      stated.size() == 2 && stated.is_array() && stated[0].is_number_unsigned() && stated[1].is_number_unsigned()) {
    size = {size.height > 0 ? size.height : stated[0].get<std::size_t>(),
            size.width > 0 ? size.width : stated[1].get<std::size_t>()};
  }
  constexpr std::size_t usual_side = 640;
  size = {size.height > 0 ? size.height : usual_side, size.width > 0 ? size.width : usual_side};
  return Preprocessor{geometry_for(metadata["task"] == "classify" ? Resize::crop : Resize::letterbox, size),
                      {.scale = 1.0 / 255}};
}

std::optional<ChosenPreprocessor> from_config(const DataOptions& options, const ImageInput& input, Log& log) {
  const std::string named = place_of_preprocessor(options);
  const std::string place = named.empty() ? options.origin.folder : named;
  try {
    const auto path = place.empty() ? std::nullopt : find_image_config(files_of(place, log));
    if (!path) return std::nullopt;
    const Preprocessor configured = read_preprocessor_config(*path);
    return ChosenPreprocessor{{fit_geometry(configured.geometry, input, log), configured.levels},
                              path->filename().string()};
  } catch (const Error& error) {
    // A file that only lies beside the model may belong to something else.
    if (!named.empty()) throw;
    log.warn("The config beside the model is not used: {}", split(error.what(), '\n').front());
    return std::nullopt;
  }
}

}  // namespace

std::string place_of_preprocessor(const DataOptions& options) {
  if (!options.model_id.empty()) return options.model_id;
  return options.origin.is_export ? options.origin.folder : options.origin.repository;
}

ChosenPreprocessor choose_preprocessor(const DataOptions& options, const Model& model, const ImageInput& input,
                                       Log& log) {
  const ImageOptions& flags = options.images;
  if (flags.states_levels()) {
    const Preprocessor described = from_flags(options, input);
    check_levels(options, input, described.levels, log);
    return {described, "the flags"};
  }
  std::optional<ChosenPreprocessor> chosen = from_config(options, input, log);
  if (!chosen && !options.model_id.empty()) {
    reject(
        "--model-id: preprocessor_config.json does not exist in '{}'. Leave the flag out, and describe the input with "
        "--scale, --mean and --std.",
        options.model_id);
  }
  if (const auto described = chosen ? std::nullopt : from_metadata(model, input))
    chosen = {*described, "the model's metadata"};
  // A model with an integer input normalizes the pixels itself, so no scale, mean or std applies.
  const bool takes_pixels = !is_floating(input.info.type.element);
  if (!chosen) return {from_flags(options, input), takes_pixels ? "the input's integer type" : ""};
  if (takes_pixels)
    chosen->levels = {.mean = input.info.type.element == ElementType::int8 ? std::array{128.0, 128.0, 128.0}
                                                                           : std::array<double, 3>{}};
  chosen->levels.bgr = flags.bgr.value_or(chosen->levels.bgr);
  if (flags.resize) chosen->geometry = geometry_for(*flags.resize, chosen->geometry.fixed_size().value_or(input.size));
  return *chosen;
}

bool lacks_preprocessing(const Model& model, const DataOptions& options) {
  if (options.data.empty() || options.images.states_levels() || !options.model_id.empty()) return false;
  const auto input = find_image_input(model.graph.inputs);
  if (!input || modality_of_data(options.data, model, options) != Modality::images) return false;
  DataOptions unresized = options;
  unresized.images.resize.reset();
  Log unheard;
  return choose_preprocessor(unresized, model, *input, unheard).source.empty();
}

AudioFeatures choose_audio_features(const DataOptions& options, const AudioInput& input, Log& log) {
  const FileFinder find = files_beside(options, log);
  const auto both = find("processor_config.json");
  if (const Json config = both ? read_json(*both) : Json();
      config.contains("feature_extractor") || config.contains("audio_processor"))
    return read_audio_config(*both);
  if (const auto own = find("preprocessor_config.json")) return read_audio_config(*own);
  // onnxruntime-genai's exports leave the file out, but their config names the kind of model.
  const auto genai = find("genai_config.json");
  const auto& dims = input.info.type.shape;
  if (genai && dims && dims->size() == 3 && (*dims)[1].size > 0 &&
      read_json(*genai).flatten().value("/model/type", Json()) == "whisper")
    return {.mel_bands = static_cast<std::size_t>((*dims)[1].size)};
  reject(
      "sound needs the model's preprocessor_config.json, which does not exist beside it. Name a Hub id or a folder "
      "with --model-id.");
}

}  // namespace onnxquant
