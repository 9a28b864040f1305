#pragma once

#include "evaluation/sensitivity/comparison.h"
#include "evaluation/sensitivity/graft.h"
#include "runtime/executor.h"

namespace onnxquant {

// These passes over the samples look at every matched tensor. Each thread holds one sample's tensors in memory.

struct TensorErrors {
  std::vector<Comparison::Activation> tensors;  ///< It has one entry for each match.
  std::vector<Difference> outputs;
  /// The names of the matches whose size differs between the two models.
  std::set<std::string> unlike;
};

/// Runs the quantized model without fusions, and measures the error of each tensor as its readers see it.
TensorErrors measure_tensors(const Matching& matching, const Samples& samples, const Executor& executor);

/// Returns the error of each segment's result, given exact inputs.
std::vector<Difference> measure_own_errors(const Matching& matching, GraftOptions options, const Samples& samples,
                                           const Executor& executor);

/// Returns the error of each weight that the quantized model stores differently. A weight is compared with both its
/// prepared form and the one in `original`, since another tool may not have folded a norm into it.
std::vector<Comparison::Weight> measure_weights(const Matching& matching, const Model& original);

/// Fills in the `nodes` and the `suggestion` of a comparison that already has its `tensors`, one for each match.
///
/// Each node whose result differs even with exact inputs is grafted, alone, into the float model, and the error at the
/// outputs is its effect. The suggestion comes from a `HarmSearch` over the grafted nodes.
void rank_nodes(const Matching& matching, const Samples& samples, const Executor& executor, Comparison& comparison);

}  // namespace onnxquant
