#include <algorithm>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "data/images/preprocess.h"

namespace onnxquant {
namespace {

// Returns the default config of an image processor class. Our own key `square` means that a size N is N x N.
Json defaults_of(const std::string& family) {
  const Json halves{{"image_mean", 0.5}, {"image_std", 0.5}};
  const Json imagenet{{"image_mean", {0.485, 0.456, 0.406}}, {"image_std", {0.229, 0.224, 0.225}}};
  const Json clip{{"image_mean", {0.48145466, 0.4578275, 0.40821073}},
                  {"image_std", {0.26862954, 0.26130258, 0.27577711}}};
  const auto with = [](Json levels, const Json& rest) {
    levels.update(rest);
    return levels;
  };
  Json detr = with(imagenet, {{"size", 800}, {"max_size", 1333}, {"resample", 2}});
  if (family == "vit") return with(halves, {{"size", 224}, {"square", true}, {"resample", 2}});
  if (family == "deit")
    return with(halves,
                {{"size", 256}, {"square", true}, {"resample", 3}, {"do_center_crop", true}, {"crop_size", 224}});
  if (family == "convnext") return with(halves, {{"size", 384}, {"resample", 3}, {"crop_pct", 0.875}});
  if (family == "clip" || family == "bit")
    return with(clip, {{"size", 224}, {"resample", 3}, {"do_center_crop", true}, {"crop_size", 224}});
  if (family == "detr" || family == "conditionaldetr" || family == "deformabledetr" || family == "yolos") return detr;
  if (family == "segformer") return with(imagenet, {{"size", 512}, {"square", true}, {"resample", 2}});
  if (family == "siglip") return with(halves, {{"size", 224}, {"square", true}, {"resample", 3}});
  if (family == "blip") return with(clip, {{"size", 384}, {"square", true}, {"resample", 3}});
  if (family == "dpt") return with(halves, {{"size", 384}, {"square", true}, {"resample", 3}});
  if (family == "dinov3vit") return with(imagenet, {{"size", 224}, {"square", true}, {"resample", 2}});
  if (family == "beit")
    return with(halves,
                {{"size", 256}, {"square", true}, {"resample", 3}, {"do_center_crop", true}, {"crop_size", 224}});
  if (family == "mobilenetv1" || family == "mobilenetv2")
    return with(halves, {{"size", 256}, {"resample", 2}, {"do_center_crop", true}, {"crop_size", 224}});
  if (family == "rtdetr")
    return with(imagenet, {{"size", 640}, {"square", true}, {"resample", 2}, {"do_normalize", false}});
  if (family == "sam" || family == "samhq")
    return with(imagenet, {{"size", {{"longest_edge", 1024}}}, {"pad_size", 1024}, {"resample", 2}});
  return nullptr;
}

// Old files name no class, and transformers uses the model's type. This guesses among the classes that were saved so.
std::string class_name(const Json& config) {
  for (const char* key : {"image_processor_type", "feature_extractor_type"}) {
    if (config.contains(key)) return config.at(key).get<std::string>();
  }
  if (config.contains("crop_pct")) return "ConvNext";
  if (config.contains("max_size") || config.contains("format")) return "Detr";
  return config.value("do_center_crop", false) ? "CLIP" : "ViT";
}

std::size_t pixels(const Json& number) {
  constexpr double most = 100'000;
  if (!number.is_number() || number < 1 || number > most) fail("{} is not a size in pixels.", number.dump());
  return static_cast<std::size_t>(number.get<double>());  // A size that was scaled is rounded down.
}

Size size_of(const Json& size) {
  if (size.is_array()) return {pixels(size.at(0)), pixels(size.at(1))};
  return size.is_object() ? Size{pixels(size.at("height")), pixels(size.at("width"))}
                          : Size{pixels(size), pixels(size)};
}

Geometry resizing(const Json& config) {
  using enum Geometry::Fit;
  const Json& size = config.at("size");
  const auto has = [&](const char* key) { return size.is_object() && size.contains(key) && !size.at(key).is_null(); };
  if (has("shortest_edge"))
    return {.fit = shortest_edge,
            .shortest = pixels(size.at("shortest_edge")),
            .longest = has("longest_edge") ? pixels(size.at("longest_edge")) : 0};
  if (has("longest_edge")) return {.fit = rounded_within, .size = size_of(size.at("longest_edge"))};
  if (has("max_height"))
    return {.fit = truncated_within, .size = {pixels(size.at("max_height")), pixels(size.at("max_width"))}};
  if (size.is_object() && !has("height")) fail("the size {} is not supported.", size.dump());
  if (!size.is_number() || config.value("square", false)) return {.fit = stretch, .size = size_of(size)};
  return {.fit = shortest_edge,
          .shortest = pixels(size),
          .longest = config.contains("max_size") ? pixels(config.at("max_size")) : 0};
}

// ConvNeXt resizes to more than its size and then crops, but for sizes of 384 and above it just stretches.
Geometry with_crop_share(const Geometry& geometry, double share) {
  constexpr std::size_t first_stretched = 384;
  const std::size_t edge = geometry.shortest;
  if (edge == 0 || share <= 0) fail("crop_pct needs a share above 0, and a size with shortest_edge.");
  if (edge >= first_stretched) return {.size = {edge, edge}};
  return {.fit = geometry.fit, .shortest = pixels(static_cast<double>(edge) / share), .crop = Size{edge, edge}};
}

Geometry for_depth(Size size, const Json& config) {
  if (config.value("do_pad", false)) fail("DPT's do_pad is not supported.");
  const std::size_t multiple = pixels(config.value("ensure_multiple_of", Json(1)));
  if (config.value("keep_aspect_ratio", false))
    return {.fit = Geometry::Fit::closest, .size = size, .multiple = multiple};
  const auto rounded = [&](std::size_t side) {
    return multiple *
           static_cast<std::size_t>(std::nearbyint(static_cast<double>(side) / static_cast<double>(multiple)));
  };
  return {.size = {rounded(size.height), rounded(size.width)}};
}

Geometry geometry_of(const Json& config, const std::string& family) {
  Geometry geometry;
  if (config.value("do_resize", true)) {
    geometry = resizing(config);
    if (family == "convnext") geometry = with_crop_share(geometry, config.at("crop_pct").get<double>());
    if (family == "yolos") geometry.multiple = 16;
    if (family == "dpt") geometry = for_depth(geometry.size, config);
  }
  const int filter = config.at("resample").get<int>();
  if (filter < 0 || filter > static_cast<int>(Filter::box)) fail("the resampling filter {} is not supported.", filter);
  geometry.filter = static_cast<Filter>(filter);
  if (config.value("do_center_crop", false)) geometry.crop = size_of(config.at("crop_size"));
  if (config.value("do_pad", true) && config.contains("pad_size")) geometry.pad = size_of(config.at("pad_size"));
  return geometry;
}

std::array<double, 3> for_each_channel(const Json& values) {
  if (values.is_array() && values.size() == 3) return values.get<std::array<double, 3>>();
  if (values.size() != 1) fail("{} has neither one value nor three.", values.dump());
  const double value = values.front().get<double>();
  return {value, value, value};
}

Levels levels_of(const Json& config) {
  Levels levels;
  if (config.value("do_rescale", true)) levels.scale = config.value("rescale_factor", 1.0 / 255);
  if (!config.value("do_normalize", true)) return levels;
  levels.mean = for_each_channel(config.at("image_mean"));
  levels.deviation = for_each_channel(config.at("image_std"));
  if (std::ranges::count(levels.deviation, 0) > 0) fail("image_std holds a zero.");
  return levels;
}

// timm resizes to more than the input's size, and crops the centre.
Preprocessor from_timm(const Json& config) {
  static const std::map<std::string, Filter> filters{{"nearest", Filter::nearest},
                                                     {"lanczos", Filter::lanczos},
                                                     {"bilinear", Filter::bilinear},
                                                     {"bicubic", Filter::bicubic}};
  const Json& shape = config.at("input_size");
  const Size crop{pixels(shape.at(1)), pixels(shape.at(2))};
  const double share = config.value("crop_pct", 0.875);
  const std::string mode = config.value("crop_mode", "center");
  const auto filter = filters.find(config.value("interpolation", "bicubic"));
  if (share <= 0 || filter == filters.end() || (mode != "center" && mode != "squash"))
    fail("its crop_pct, interpolation or crop_mode is not supported.");
  const Size size{pixels(static_cast<double>(crop.height) / share), pixels(static_cast<double>(crop.width) / share)};
  Geometry geometry{
      .size = size, .shortest = size.height, .filter = filter->second, .crop = crop, .rounds_margins = true};
  if (mode == "center") geometry.fit = crop.height == crop.width ? Geometry::Fit::shortest_edge : Geometry::Fit::cover;
  const Json defaults = defaults_of("detr");
  return {geometry, levels_of({{"image_mean", config.value("mean", defaults.at("image_mean"))},
                               {"image_std", config.value("std", defaults.at("image_std"))}})};
}

Preprocessor interpret(const Json& file) {
  if (is_timm_config(file)) return from_timm(file.value("pretrained_cfg", file));
  if (file.contains("image_processor")) return interpret(file.at("image_processor"));
  Json given = Json::object();
  for (const auto& [key, value] : file.items()) {
    if (!value.is_null()) given[key] = value;
  }
  const std::string name = class_name(given);
  const std::string family =
      lower_case(name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor"))));
  Json config = defaults_of(family);
  if (config.is_null()) {
    fail(
        "the image processor {} is not supported.\nDescribe it with --resize, --scale, --mean and --std, in place of "
        "any --model-id.",
        name);
  }
  config.update(given);
  return {.geometry = geometry_of(config, family), .levels = levels_of(config)};
}

}  // namespace

bool is_timm_config(const Json& file) {
  return file.contains("pretrained_cfg") ||
         (file.contains("architecture") && file.contains("input_size") && file.contains("crop_pct"));
}

Preprocessor read_preprocessor_config(const std::filesystem::path& path) {
  const Json file = read_json(path);
  return with_context(path.string(), [&] {
    try {
      if (!file.is_object()) fail("is not a JSON object.");
      return interpret(file);
    } catch (const Json::exception& error) {
      fail("{}.", explain(error));
    }
  });
}

}  // namespace onnxquant
