#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "data/tensors/npy.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Arrays that each hold all samples of one input. Where an array's rank is the input's plus one, `array[i]` is
/// sample i. Where the ranks are equal, the first axis is cut into the input's batches, of 1 where that is not fixed.
/// A scalar for a scalar input serves every sample. Shapes and counts are checked at once.
std::unique_ptr<Dataset> stacked_arrays(std::map<std::string, NpyArray> arrays, std::string label,
                                        std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
