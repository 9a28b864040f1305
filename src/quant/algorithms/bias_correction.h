#pragma once

#include "quant/plan/corrections.h"
#include "runtime/statistics/channels.h"

namespace onnxquant {

// Empirical bias correction (Nagel et al., 2019): each bias cancels the mean error of its layer's output, as measured
// in the quantized model with all earlier layers corrected. If a Relu follows, only the values that it passes count,
// because most of the others lie far below zero, and correcting their mean would turn inactive units on.

inline constexpr std::size_t most_bias_samples = 16;

/// Returns the tensors whose channel means are corrected.
std::map<std::string, ChannelAxis> bias_outputs(const GraphIndex& index, const Placement& placement);

/// Turns the means of the prepared model's `bias_outputs` into those that they are after `rewrites`.
Survey rescaled_means(Survey means, const Rewrites& rewrites);

/// Returns the shifts for the layers of the main graph; those in subgraphs are left as they are. It uses up to 16 of
/// the samples, or fewer if tensors are large, because all of them are in memory together. `expected` may hold the
/// float model's means on those samples, which saves a pass.
BiasShifts correct_biases(Candidate candidate, const Samples& samples, const Executor& executor, Survey expected = {});

}  // namespace onnxquant
