#pragma once

#include "data/images/image_samples.h"
#include "data/sources/data_options.h"
#include "data/sources/modality.h"

namespace onnxquant {

/// From the image flags where there are any, else from the config of --model-id or of the model's repository.
Preprocessor choose_preprocessor(const DataOptions& options, const ImageInput& input, Log& log);

// Images and text, which go through a preprocessor.

/// The samples in `data`, or `built_in_count` built-in ones where that is empty. Inputs that they do not fill must be
/// described by --input.
std::unique_ptr<Dataset> open_raw_data(Modality modality, const std::filesystem::path& data, std::size_t built_in_count,
                                       const Model& model, const DataOptions& options, Log& log);

}  // namespace onnxquant
