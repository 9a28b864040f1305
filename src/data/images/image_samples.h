#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "data/images/preprocess.h"
#include "data/media_file.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Describes the graph input through which a model takes images.
struct ImageInput {
  ValueInfo info;
  std::optional<ValueInfo> mask;  ///< The input that marks the pixels which are not padding, if there is one.
  bool channels_last = false;
  std::size_t channels = 3;
  std::size_t batch = 1;
  Size size;  ///< A dynamic height or width is 0.
};

/// Finds the input whose shape looks like that of images. Returns nullopt if there is none.
std::optional<ImageInput> find_image_input(std::span<const ValueInfo> inputs);

/// Adapts the geometry of a preprocessor config, with a warning, if the model has a different fixed size.
Geometry fit_geometry(Geometry geometry, const ImageInput& input, Log& log);

std::unique_ptr<Dataset> image_samples(std::vector<MediaFile> files, ImageInput input, const Preprocessor& preprocessor,
                                       Log& log);

std::unique_ptr<Dataset> built_in_images(std::size_t count, std::uint64_t seed, ImageInput input,
                                         const Preprocessor& preprocessor);

}  // namespace onnxquant
