#pragma once

#include "quant/algorithms/methods.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {

/// The outcome of trying one accuracy method.
struct MethodTrial {
  std::string name;
  std::size_t layers = 0;  ///< The number of layers that it would change. If that is 0, it was not tried.
  bool kept = false;
  /// The worst output's SQNR without and with this method, on top of the earlier methods that were kept.
  BeforeAfter<double> sqnr_db;
};

/// Tries the recipe's accuracy methods one after the other. Each one that does not lower the SQNR on the trial samples
/// is added to `inputs.corrections`.
std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, const Executor& executor);

}  // namespace onnxquant
