#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "base/json/json.h"
#include "data/dataset.h"
#include "data/images/image.h"

namespace onnxquant {

/// Describes how an image is resized, cropped and padded.
struct Geometry {
  enum class Fit {
    stretch,  ///< Resizes to `size`. A side of 0 keeps the aspect ratio. If both are 0, nothing changes.
    shortest_edge,
    within,   ///< Keeps the aspect ratio, and takes the largest size that fits into `size`.
    cover,    ///< Keeps the aspect ratio, and takes the smallest size that covers `size`.
    closest,  ///< Takes whichever of `within` and `cover` changes the image less, with sides rounded to `multiple`.
    rounded_within,    ///< Like `within`, but rounds the sides to the nearest, and not down.
    truncated_within,  ///< Like `within`, but a side may lose a pixel to a rounding error, as it does in transformers.
  };

  Fit fit = Fit::stretch;
  Size size;
  std::size_t shortest = 0;
  std::size_t longest = 0;   ///< If not 0, `shortest_edge` limits the longer side to this.
  std::size_t multiple = 1;  ///< `shortest_edge` rounds both sides down to a multiple of this.
  Filter filter = Filter::bilinear;
  /// The size of a centre crop. Where the crop reaches beyond the image, its pixels have the value `fill`.
  std::optional<Size> crop;
  bool rounds_margins = false;  ///< Whether half a pixel of margin rounds to even, as in torchvision, and not down.
  std::uint8_t fill = 0;
  /// The size to which the tensor is padded, with zeros below and to the right of the image.
  std::optional<Size> pad;

  /// Returns the tensor's height and width if they are the same for all images.
  [[nodiscard]] std::optional<Size> fixed_size() const;
};

/// Describes how pixels are normalized: value = (pixel * scale - mean) / deviation, in the model's channel order.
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

/// Resizes and crops an image. Padding is left to `to_values`.
Image apply(const Geometry& geometry, Image image);

/// Returns where `apply` puts an image of this size.
ImagePlace place_of_image(const Geometry& geometry, Size size);

/// Normalizes the pixels of `image`, and places them at the top left of a zero-filled array of the size `canvas`.
std::vector<float> to_values(const Image& image, const Levels& levels, Size canvas, bool channels_last);

/// Whether a config.json has timm's image settings. They are under `pretrained_cfg`, or at the top in optimum's
/// exports.
bool is_timm_config(const Json& file);

/// Reads a preprocessor_config.json or processor_config.json of transformers, with the defaults of the class that it
/// names, or the config.json of timm.
/// Fails, with its name, on a class or a step that is not supported.
Preprocessor read_preprocessor_config(const std::filesystem::path& path);

}  // namespace onnxquant
