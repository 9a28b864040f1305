#pragma once

#include "data/sources/labels.h"
#include "evaluation/sensitivity/comparison.h"
#include "runtime/executor.h"

namespace onnxquant {

/// A quantized model of any origin, normalized, with the inputs and outputs of `reference` in their order and types.
/// Fails where it lacks one of them.
Model with_io_of(Model quantized, const Model& reference);

/// Gives a tensor that is float16, or is only there as codes, a float32 form under the name that
/// it has in `reference`. The model's results stay the same.
void expose_tensors(Model& quantized, const Model& reference);

/// Holds `quantized`, which `with_io_of` has fitted, against the normalized model that it was made from.
/// Outputs and labels use all samples, and tensors some of them. `labels` may be null.
Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Samples& samples,
                   const Executor& executor);

}  // namespace onnxquant
