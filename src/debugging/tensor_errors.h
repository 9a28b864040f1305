#pragma once

#include <set>

#include "datasets/samples.h"
#include "debugging/comparison.h"
#include "debugging/graft.h"

namespace onnxquant {

// Passes over the samples that look at every matched tensor. Each thread holds one sample's tensors.

struct Workload {
  const Samples* samples = nullptr;
  std::size_t threads = 1;
  Log* log = nullptr;
};

struct TensorErrors {
  std::vector<Comparison::Activation> tensors;  ///< One for each match.
  std::vector<Difference> outputs;
  /// The matches that have another size in the quantized model.
  std::set<std::string> unlike;
};

/// Runs the quantized model as it is written, and takes each tensor as its readers see it.
TensorErrors measure_tensors(const Matching& matching, const Workload& work);

/// The error of each segment's result, given exact inputs.
std::vector<Difference> measure_own_errors(const Matching& matching, GraftOptions options, const Workload& work);

}  // namespace onnxquant
