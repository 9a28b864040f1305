#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "data/images/image.h"

namespace onnxquant {

/// How a picture gets its size.
struct Geometry {
  enum class Fit {
    stretch,  ///< To `size`. A side of 0 follows the other's proportion, or stays where both are 0.
    shortest_edge,
    within,  ///< As large as fits into `size`.
    cover,   ///< As small as covers `size`.
  };

  Fit fit = Fit::stretch;
  Size size;
  std::size_t shortest = 0;
  std::size_t longest = 0;   ///< Limits `shortest_edge`, where it is not 0.
  std::size_t multiple = 1;  ///< `shortest_edge` rounds both sides down to a multiple of this.
  Filter filter = Filter::bilinear;
  /// A window around the centre; where it reaches beyond the picture, it has the level `fill`.
  std::optional<Size> crop;
  std::uint8_t fill = 0;
  /// The tensor's size, with zeros below and to the right of the picture.
  std::optional<Size> pad;

  /// The tensor's size, where all pictures get the same.
  [[nodiscard]] std::optional<Size> fixed_size() const;
};

/// value = (level * scale - mean) / deviation, in the model's channel order.
struct Levels {
  double scale = 1;
  std::array<double, 3> mean{0, 0, 0};
  std::array<double, 3> deviation{1, 1, 1};
  bool bgr = false;
};

struct Preprocessor {
  Geometry geometry;
  Levels levels;
};

/// Resized and cropped, but not padded.
Image apply(const Geometry& geometry, Image image);

/// The values of `image` on a canvas of zeros.
std::vector<float> to_values(const Image& image, const Levels& levels, Size canvas, bool channels_last);

/// Reads a preprocessor_config.json of the transformers library, with the defaults of the class that it names.
/// A class or a step that is not known is an error that names it.
Preprocessor read_preprocessor_config(const std::filesystem::path& path);

}  // namespace onnxquant
