#pragma once

#include "data/sources/labels.h"
#include "evaluation/sensitivity/comparison.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Normalizes a quantized model from any tool, and gives it the inputs and outputs of `reference`, in their order and
/// types. Fails if it lacks one of them.
Model with_io_of(Model quantized, const Model& reference);

/// Gives each tensor that exists only in float16 or quantized form a float32 form, under the name that it has in
/// `reference`. The model's results stay the same.
void expose_tensors(Model& quantized, const Model& reference);

/// Compares `quantized`, which must come from `with_io_of`, with the normalized model that it was made from. Outputs
/// and labels are measured on all samples, and inner tensors on a subset. `labels` may be null.
Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Samples& samples,
                   const Executor& executor);

}  // namespace onnxquant
