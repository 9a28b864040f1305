#pragma once

#include "datasets/image_samples.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// From the image flags where there are any, else from the config of --model-id or of the model's repository.
Preprocessor choose_preprocessor(const Job& job, const ImageInput& input, Log& log);

}  // namespace onnxquant
