#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/random.h"

namespace onnxquant {

struct Size {
  std::size_t height = 0;
  std::size_t width = 0;

  bool operator==(const Size&) const = default;
};

/// Rows of pixels from the top, each pixel one grey byte or three of red, green and blue.
class Image {
 public:
  /// Black. Fails where it would be empty, or larger than any photograph.
  Image(Size size, std::size_t channels);

  [[nodiscard]] Size size() const { return size_; }
  [[nodiscard]] std::size_t channels() const { return channels_; }
  [[nodiscard]] std::span<std::uint8_t> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::uint8_t> bytes() const { return bytes_; }
  [[nodiscard]] std::span<std::uint8_t> row(std::size_t y) { return bytes().subspan(y * stride(), stride()); }
  [[nodiscard]] std::span<const std::uint8_t> row(std::size_t y) const {
    return bytes().subspan(y * stride(), stride());
  }
  [[nodiscard]] std::span<std::uint8_t> pixel(std::size_t y, std::size_t x) {
    return row(y).subspan(x * channels_, channels_);
  }
  [[nodiscard]] std::span<const std::uint8_t> pixel(std::size_t y, std::size_t x) const {
    return row(y).subspan(x * channels_, channels_);
  }

  bool operator==(const Image&) const = default;

 private:
  [[nodiscard]] std::size_t stride() const { return size_.width * channels_; }

  Size size_;
  std::size_t channels_;
  std::vector<std::uint8_t> bytes_;
};

/// The luma of ITU-R 601.
Image to_grey(const Image& image);

/// The window of `size` whose corner lies at (`top`, `left`); what lies outside the image is `fill`.
Image window(const Image& image, std::int64_t top, std::int64_t left, Size size, std::uint8_t fill);

/// Upright, for an EXIF orientation from 1 to 8.
Image oriented(Image image, int orientation);

/// With Pillow's numbers, which configs hold.
enum class Filter { nearest, lanczos, bilinear, bicubic, box };

/// As Pillow resizes: the filter widens when shrinking, rows go first, and each pass rounds to bytes.
Image resample(Image image, Size size, Filter filter);

/// A picture of shapes that hide each other, with sizes from a power law. That gives it the edges, flat areas and
/// spectrum of a photograph at every scale, which noise lacks.
Image dead_leaves(Random& random);

}  // namespace onnxquant
