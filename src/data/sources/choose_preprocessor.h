#pragma once

#include "base/log.h"
#include "data/images/image_samples.h"
#include "data/sources/data_options.h"

namespace onnxquant {

/// From the image flags where there are any, else from the config of --model-id or of the model's repository.
Preprocessor choose_preprocessor(const DataOptions& options, const ImageInput& input, Log& log);

}  // namespace onnxquant
