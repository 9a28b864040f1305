#include "data/images/image.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace onnxquant {

Image::Image(Size size, std::size_t channels) : size_(size), channels_(channels) {
  if (size.height == 0 || size.width == 0 || size.width > most_pixels / size.height) {
    fail("{} by {} pixels are none, or over the limit of 250 million.", size.width, size.height);
  }
  bytes_.resize(size.height * stride());
}

Image to_grey(const Image& image) {
  Image grey(image.size(), 1);
  for (std::size_t at = 0; std::uint8_t& level : grey.bytes()) {
    const auto colour = image.bytes().subspan(3 * at++, 3);
    level = static_cast<std::uint8_t>(((299 * colour[0]) + (587 * colour[1]) + (114 * colour[2]) + 500) / 1000);
  }
  return grey;
}

Image window(const Image& image, std::int64_t top, std::int64_t left, Size size, std::uint8_t fill) {
  Image cut(size, image.channels());
  std::ranges::fill(cut.bytes(), fill);
  const auto channels = static_cast<std::int64_t>(image.channels());
  const std::int64_t first = std::max<std::int64_t>(left, 0);
  const std::int64_t end =
      std::min(left + static_cast<std::int64_t>(size.width), static_cast<std::int64_t>(image.size().width));
  for (std::int64_t y = std::max<std::int64_t>(top, 0);
       first < end && std::cmp_less(y, image.size().height) && std::cmp_less(y - top, size.height); ++y) {
    std::ranges::copy(image.row(y).subspan(first * channels, (end - first) * channels),
                      cut.row(y - top).begin() + ((first - left) * channels));
  }
  return cut;
}

Image oriented(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const auto [height, width] = image.size();
  const bool swaps_axes = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright(swaps_axes ? Size{width, height} : image.size(), image.channels());
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x) {
      const auto pixel = image.pixel(mirrors_y ? height - 1 - y : y, mirrors_x ? width - 1 - x : x);
      std::ranges::copy(pixel, (swaps_axes ? upright.pixel(x, y) : upright.pixel(y, x)).begin());
    }
  }
  return upright;
}

}  // namespace onnxquant
