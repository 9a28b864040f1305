#include "data/images/preprocess.h"

#include <algorithm>

#include "base/error.h"

namespace onnxquant {
namespace {

std::size_t whole(double size) { return std::max<std::size_t>(static_cast<std::size_t>(size), 1); }

// Sizes are rounded down at the same steps as in the training pipelines, since one pixel shifts the whole crop.
Size with_shortest_edge(const Geometry& geometry, Size size) {
  const auto shorter = static_cast<double>(std::min(size.height, size.width));
  const auto longer = static_cast<double>(std::max(size.height, size.width));
  auto edge = static_cast<double>(geometry.shortest);
  const auto limit = static_cast<double>(geometry.longest);
  if (limit > 0 && longer / shorter * edge > limit) edge = limit * shorter / longer;
  Size sides{whole(std::nearbyint(edge)), whole(edge * longer / shorter)};
  // YOLOS, the only family with a `multiple`, recomputes a portrait image's height even if its width is unchanged.
  const bool stays = std::nearbyint(edge) == shorter && (geometry.multiple == 1 || size.width >= size.height);
  if (stays) sides.width = whole(longer);
  for (std::size_t* side : {&sides.height, &sides.width})
    *side = std::max(*side / geometry.multiple, std::size_t{1}) * geometry.multiple;
  return size.width < size.height ? Size{sides.width, sides.height} : sides;
}

Size resized(const Geometry& geometry, Size size) {
  using enum Geometry::Fit;
  if (geometry.fit == shortest_edge) return with_shortest_edge(geometry, size);
  const Size wanted = geometry.size;
  const auto height = static_cast<double>(size.height);
  const auto width = static_cast<double>(size.width);
  const auto [smaller, larger] =
      std::minmax({static_cast<double>(wanted.height) / height, static_cast<double>(wanted.width) / width});
  if (larger == 0) return size;
  if (geometry.fit == rounded_within) return {whole((height * smaller) + 0.5), whole((width * smaller) + 0.5)};
  if (geometry.fit == closest) {
    const auto step = static_cast<double>(geometry.multiple);
    const double steps = (std::abs(1 - smaller) < std::abs(1 - larger) ? smaller : larger) / step;
    return {whole(std::nearbyint(height * steps)) * geometry.multiple,
            whole(std::nearbyint(width * steps)) * geometry.multiple};
  }
  if (geometry.fit == truncated_within) return {whole(height * smaller), whole(width * smaller)};
  if (geometry.fit == within) return {whole((height * smaller) + 1e-9), whole((width * smaller) + 1e-9)};
  if (geometry.fit == stretch && smaller > 0) return wanted;
  return {std::max(wanted.height, whole(height * larger)), std::max(wanted.width, whole(width * larger))};
}

std::int64_t margin(const Geometry& geometry, std::size_t outer, std::size_t inner) {
  const double half = (static_cast<double>(outer) - static_cast<double>(inner)) / 2;
  return static_cast<std::int64_t>(geometry.rounds_margins ? std::nearbyint(half) : std::floor(half));
}

}  // namespace

std::optional<Size> Geometry::fixed_size() const {
  if (pad || crop) return pad ? pad : crop;
  return fit == Fit::stretch && size.height > 0 && size.width > 0 ? std::optional(size) : std::nullopt;
}

Image apply(const Geometry& geometry, Image image) {
  const Size size = resized(geometry, image.size());
  image = resample(std::move(image), size, geometry.filter);
  const auto& crop = geometry.crop;
  return crop ? window(image, margin(geometry, size.height, crop->height), margin(geometry, size.width, crop->width),
                       *crop, geometry.fill)
              : image;
}

ImagePlace place_of_image(const Geometry& geometry, Size size) {
  const Size scaled = resized(geometry, size);
  const Size filled = geometry.crop.value_or(scaled);
  return {static_cast<double>(-margin(geometry, scaled.width, filled.width)),
          static_cast<double>(-margin(geometry, scaled.height, filled.height)),
          static_cast<double>(scaled.width),
          static_cast<double>(scaled.height),
          static_cast<double>(filled.width),
          static_cast<double>(filled.height)};
}

std::vector<float> to_values(const Image& image, const Levels& levels, Size canvas, bool channels_last) {
  const auto [height, width] = image.size();
  if (height > canvas.height || width > canvas.width) {
    fail("the image has {} by {} pixels, and cannot be padded to {} by {}.", width, height, canvas.width,
         canvas.height);
  }
  const std::size_t channels = image.channels();
  std::vector<float> values(canvas.height * canvas.width * channels);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    std::array<float, 256> table{};
    for (double level = 0; float& value : table)
      value = static_cast<float>(((level++ * levels.scale) - levels.mean[channel]) / levels.deviation[channel]);
    const std::size_t source = levels.bgr ? channels - 1 - channel : channel;
    const std::size_t first = channels_last ? channel : channel * canvas.height * canvas.width;
    const std::size_t step = channels_last ? channels : 1;
    for (std::size_t y = 0; y < height; ++y) {
      const auto row = image.row(y);
      for (std::size_t x = 0; x < width; ++x)
        values[first + (((y * canvas.width) + x) * step)] = table[row[(x * channels) + source]];
    }
  }
  return values;
}

}  // namespace onnxquant
