#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// A quantized model of any origin, normalized, with the inputs and outputs of `reference` in their order and types.
/// Fails where it lacks one of them.
Model with_io_of(Model quantized, const Model& reference);

/// Gives a tensor that is float16, or is only there as codes, a float32 form under the name that
/// it has in `reference`. The model's results stay the same.
void expose_tensors(Model& quantized, const Model& reference);

}  // namespace onnxquant
