#pragma once

#include "quant/algorithms/methods.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {

/// What became of one accuracy method.
struct MethodTrial {
  std::string name;
  std::size_t layers = 0;  ///< How many it found to change. If there are none, it was not tried.
  bool kept = false;
  /// The worst output's SQNR without and with it, after the methods before it.
  BeforeAfter<double> sqnr_db;
};

/// Tries the recipe's accuracy methods one after the other. Each one that does not lower the SQNR on the trial samples
/// is added to `inputs.corrections`.
std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, const Executor& executor);

}  // namespace onnxquant
