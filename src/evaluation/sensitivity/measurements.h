#pragma once

#include "evaluation/sensitivity/comparison.h"
#include "evaluation/sensitivity/graft.h"
#include "runtime/executor.h"

namespace onnxquant {

// Passes over the samples that look at every matched tensor. Each thread holds one sample's tensors.

struct TensorErrors {
  std::vector<Comparison::Activation> tensors;  ///< One for each match.
  std::vector<Difference> outputs;
  /// The matches that have another size in the quantized model.
  std::set<std::string> unlike;
};

/// Runs the quantized model as it is written, and takes each tensor as its readers see it.
TensorErrors measure_tensors(const Matching& matching, const Samples& samples, const Executor& executor);

/// The error of each segment's result, given exact inputs.
std::vector<Difference> measure_own_errors(const Matching& matching, GraftOptions options, const Samples& samples,
                                           const Executor& executor);

/// The weights that the quantized model stores differently. A weight is held against both its prepared form and the
/// one in `original`, since another tool may not have folded a norm into it.
std::vector<Comparison::Weight> measure_weights(const Matching& matching, const Model& original);

/// Fills in the `nodes` and the `suggestion` of a comparison that has its `tensors`, one for each match.
///
/// Each node whose result differs even from exact inputs is set, alone, into the float model; what then reaches the
/// outputs is its effect. The suggestion comes from the opposite trial: all nodes set in but the most harmful.
void rank_nodes(const Matching& matching, const Samples& samples, const Executor& executor, Comparison& comparison);

}  // namespace onnxquant
