#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "data/tensors/npy.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Makes a data set of arrays that each hold all samples of one input. If an array has one more axis than its input,
/// `array[i]` is sample i. If the ranks are equal, the first axis is cut into batches of the input's batch size, or of
/// 1 if that is dynamic. A scalar for a scalar input serves every sample. Shapes and counts are checked up front.
std::unique_ptr<Dataset> stacked_arrays(std::map<std::string, NpyArray> arrays, std::string label,
                                        std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
