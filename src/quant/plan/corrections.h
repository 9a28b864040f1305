#pragma once

#include "quant/plan/plan.h"
#include "runtime/statistics/collect.h"

namespace onnxquant {

// These types hold the results of the accuracy methods, as data for `build_plan`.

/// A rescaling of the float model's channels that leaves its outputs as they were.
struct Rewrite {
  std::string method;  ///< The name of the method, as the report gives it.
  std::vector<Rescaling> rescalings;
  /// The tensors that it changes or adds, each as a scaled tensor of the prepared model.
  std::map<std::string, ScaledTensor> tensors;
  std::size_t groups = 0;  ///< The number of channel groups that it changes.
};
using Rewrites = std::vector<std::shared_ptr<const Rewrite>>;

/// The result of GPTQ for one weight.
struct RoundedWeight {
  Format format;
  std::vector<Encoding> encodings;
  Tensor rounding_offsets;
  bool limits_pairs = false;  ///< See `Quantizer::paired_axis`.
};
/// Maps a node's name to the rounding of its weight.
using RoundedWeights = std::map<std::string, RoundedWeight>;

/// The results of all accuracy methods. The large parts are shared, so that a search can copy this cheaply.
struct Corrections {
  Rewrites rewrites;
  bool scales_rows = false;  ///< See quant/placement/row_scales.h.
  std::shared_ptr<const RoundedWeights> roundings;
  BiasShifts bias_shifts;
};

}  // namespace onnxquant
