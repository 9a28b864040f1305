#pragma once

#include "model/graph/editor.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// Adds the plan's shifts to the biases of the nodes whose weights it quantizes. A node without a bias gets one.
/// Returns the nodes whose biases are then to be int32.
std::vector<std::string> shift_biases(Editor& editor, const Plan& plan);

}  // namespace onnxquant
