#pragma once

#include "data/sources/labels.h"
#include "evaluation/sensitivity/comparison.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Holds `quantized`, which `with_io_of` has fitted, against the normalized model that it was made from.
/// Outputs and labels use all samples, and tensors some of them. `labels` may be null.
Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Samples& samples,
                   const Executor& executor);

}  // namespace onnxquant
