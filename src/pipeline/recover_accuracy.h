#pragma once

#include "pipeline/method_trial.h"
#include "pipeline/planner.h"

namespace onnxquant {

struct Recovery {
  Ingredients ingredients;
  std::vector<MethodTrial> trials;
};

/// Calibrates, then tries the recipe's accuracy methods one after the other, and keeps each that brings the outputs
/// closer on samples. With `for_any_placement`, the statistics cover every float tensor.
Recovery recover_accuracy(Planner& planner, bool for_any_placement = false);

}  // namespace onnxquant
