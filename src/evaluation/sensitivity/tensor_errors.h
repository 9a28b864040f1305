#pragma once

#include <set>

#include "data/samples.h"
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

}  // namespace onnxquant
