#pragma once

#include "quant/plan/plan.h"
#include "runtime/statistics/collect.h"

namespace onnxquant {

// What the accuracy methods find, as data for `build_plan`.

/// A rescaling of the float model's channels that leaves its outputs as they were.
struct Rewrite {
  std::string method;  ///< Its name in the report.
  std::vector<Rescaling> rescalings;
  /// The tensors that it changes or adds, in terms of those of the prepared model.
  std::map<std::string, ScaledTensor> tensors;
  std::size_t groups = 0;  ///< How many groups of channels it changes.
};
using Rewrites = std::vector<std::shared_ptr<const Rewrite>>;

/// How GPTQ rounds one weight.
struct RoundedWeight {
  Format format;
  std::vector<Encoding> encodings;
  Tensor rounding_offsets;
};
/// By node.
using RoundedWeights = std::map<std::string, RoundedWeight>;

/// The large parts are shared, so that a search can copy this freely.
struct Corrections {
  Rewrites rewrites;
  std::shared_ptr<const RoundedWeights> roundings;
  BiasShifts bias_shifts;
};

}  // namespace onnxquant
