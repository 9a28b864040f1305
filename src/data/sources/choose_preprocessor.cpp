#include "base/error.h"
#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "data/sources/raw_data.h"

namespace onnxquant {
namespace {

constexpr std::uint8_t letterbox_grey = 114;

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
  const Resize resize = options.images.resize.value_or(Resize::stretch);
  if (resize == Resize::stretch) return preprocessor;
  if (input.size.height == 0 || input.size.width == 0)
    reject("--resize needs a size, and the model leaves it open. Give it with --dim or --input-shape.");
  preprocessor.geometry = {.fit = resize == Resize::crop ? Geometry::Fit::cover : Geometry::Fit::within,
                           .size = input.size,
                           .crop = input.size,
                           .fill = letterbox_grey};
  return preprocessor;
}

// transformers 5 saves the settings in processor_config.json, and then reads that first. timm has them in config.json.
std::optional<std::filesystem::path> find_image_config(const FileFinder& find) {
  if (auto path = find("processor_config.json"); path && read_json(*path).contains("image_processor")) return path;
  if (auto path = find("preprocessor_config.json")) return path;
  const auto path = find("config.json");
  return path && is_timm_config(read_json(*path)) ? path : std::nullopt;
}

void warn_of_flags(const DataOptions& options, const ImageInput& input, const Levels& levels, Log& log) {
  constexpr double fewest_steps = 16;
  const double white = 255 * levels.scale;
  if (!options.origin.repository.empty())
    log.warn("The image flags take the place of any preprocessor config in '{}', of all of it.",
             options.origin.repository);
  if (levels.mean[0] > white)
    log.warn("--mean is above the scaled value of white, {:.3g}. If it counts grey levels, add --scale 1.", white);
  if (!is_floating(input.info.type.element) && white / std::abs(levels.deviation[0]) < fewest_steps) {
    log.warn("'{}' takes integers, and --scale and --std leave only a few. Such a model usually takes plain pixels.",
             input.info.name);
  }
}

}  // namespace

std::string place_of_preprocessor(const DataOptions& options) {
  if (!options.model_id.empty()) return options.model_id;
  return options.origin.is_export ? options.origin.folder : options.origin.repository;
}

Preprocessor choose_preprocessor(const DataOptions& options, const ImageInput& input, Log& log) {
  const std::string name = "preprocessor_config.json";
  if (options.images.any()) {
    Preprocessor described = from_flags(options, input);
    warn_of_flags(options, input, described.levels, log);
    return described;
  }
  const std::string source = place_of_preprocessor(options);
  const auto config = source.empty() ? std::nullopt : find_image_config(files_of(source, log));
  if (!config && !options.model_id.empty()) {
    reject(
        "--model-id: {} does not exist in '{}'. Leave the flag out, and describe the input with --scale, --mean and "
        "--std.",
        name, source);
  }
  if (!config) {
    const std::string beside = options.origin.folder;
    if (!source.empty())
      log.warn(
          "'{}' has no {}, so images get the defaults of --scale, --mean and --std, in the check too. If the "
          "model expects others, name it on the Hub with --model-id.",
          source, name);
    if (const auto unused = beside.empty() ? std::nullopt : find_image_config(files_of(beside, log)))
      log.warn("The {} beside the model is not used. To use it, add --model-id {}.", unused->filename().string(),
               beside);
    return from_flags(options, input);
  }
  const Preprocessor configured = read_preprocessor_config(*config);
  // A model with an integer input normalizes the pixels itself, so the config's scale, mean and std do not apply.
  return {.geometry = fit_geometry(configured.geometry, input, log),
          .levels = is_floating(input.info.type.element) ? configured.levels : from_flags(options, input).levels};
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
