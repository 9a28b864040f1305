#pragma once

#include "quant/placement.h"
#include "statistics/watch.h"

namespace onnxquant {

// Bias correction (Nagel et al., 2019), measured: each bias takes out the mean error of its layer's output in the
// quantized model, with all earlier layers corrected already. Behind a Relu, only the values that pass count: most lie
// far below zero, and correcting their mean would wake them.

/// `model` has the plan's rescalings. All samples are in memory together, so give it some dozens; it takes fewer
/// where tensors are large. Layers in subgraphs are left as they are.
BiasShifts correct_biases(const Model& model, const Plan& plan, const Samples& samples, const Runner& runner);

}  // namespace onnxquant
