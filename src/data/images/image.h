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

/// An image stored row by row from the top. Each pixel is one grey byte, or three bytes for red, green and blue.
class Image {
 public:
  /// Creates a black image. Fails if it would be empty, or have more than `most_pixels` pixels.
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

 private:
  [[nodiscard]] std::size_t stride() const { return size_.width * channels_; }

  Size size_;
  std::size_t channels_;
  std::vector<std::uint8_t> bytes_;
};

/// Converts an RGB image to grey, with the luma weights of ITU-R BT.601.
Image to_grey(const Image& image);

/// Cuts out the window of `size` whose top left corner is at (`top`, `left`). Pixels outside the image become `fill`.
Image window(const Image& image, std::int64_t top, std::int64_t left, Size size, std::uint8_t fill);

/// Rotates and mirrors an image to make it upright, given its EXIF orientation from 1 to 8.
Image oriented(Image image, int orientation);

/// The values are Pillow's numbers for its resampling filters, which preprocessor configs use.
enum class Filter { nearest, lanczos, bilinear, bicubic, box };

/// Resizes as Pillow does: the filter widens when shrinking, the width changes first, and each pass rounds to bytes.
Image resample(Image image, Size size, Filter filter);

/// Draws a "dead leaves" image, in which shapes with power-law distributed sizes hide each other. Unlike noise, it has
/// the edges, flat areas and spectrum of a photograph at every scale.
Image dead_leaves(Random& random);

}  // namespace onnxquant
