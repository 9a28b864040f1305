#pragma once

#include "quant/plan/plan.h"
#include "runtime/executor.h"

namespace onnxquant {

// Bias correction (Nagel et al., 2019), measured: each bias takes out the mean error of its layer's output in the
// quantized model, with all earlier layers corrected already. Behind a Relu, only the values that pass count: most lie
// far below zero, and correcting their mean would wake them.

/// It uses up to 16 of the samples, or fewer where tensors are large, since all of them are in memory together.
/// Layers in subgraphs are left as they are.
BiasShifts correct_biases(const Candidate& candidate, const Samples& samples, const Executor& executor);

}  // namespace onnxquant
