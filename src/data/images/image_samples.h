#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "data/images/preprocess.h"
#include "model/graph/model.h"

namespace onnxquant {

/// How a model takes pictures.
struct ImageInput {
  ValueInfo info;
  std::optional<ValueInfo> mask;  ///< Says which pixels are not padding.
  bool channels_last = false;
  std::size_t channels = 3;
  std::size_t batch = 1;
  Size size;  ///< A side that is open is 0.
};

/// The input whose shape is that of pictures; empty where there is none.
std::optional<ImageInput> find_image_input(std::span<const ValueInfo> inputs);

/// A config's geometry, for a model that may fix another size. That gets a warning.
Geometry fit_geometry(Geometry geometry, const ImageInput& input, Log& log);

/// The image files in a folder and below it, in natural order, or the one file. Hidden ones are left out.
std::vector<std::filesystem::path> find_images(const std::filesystem::path& path, Log& log);

std::unique_ptr<Dataset> image_samples(std::vector<std::filesystem::path> files, ImageInput input,
                                       const Preprocessor& preprocessor, Log& log);

std::unique_ptr<Dataset> built_in_images(std::size_t count, std::uint64_t seed, ImageInput input,
                                         const Preprocessor& preprocessor);

}  // namespace onnxquant
