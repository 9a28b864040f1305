#pragma once

#include "quant/plan/plan.h"
#include "runtime/executor.h"

namespace onnxquant {

// Empirical bias correction (Nagel et al., 2019): each bias cancels the mean error of its layer's output, as measured
// in the quantized model with all earlier layers corrected. If a Relu follows, only the values that it passes count,
// because most of the others lie far below zero, and correcting their mean would turn inactive units on.

/// Returns the shifts for the layers of the main graph; those in subgraphs are left as they are. It uses up to 16 of
/// the samples, or fewer if tensors are large, because all of them are in memory together.
BiasShifts correct_biases(const Candidate& candidate, const Samples& samples, const Executor& executor);

}  // namespace onnxquant
