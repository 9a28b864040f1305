#pragma once

#include <vector>

#include "model/graph/model.h"
#include "onnxquant/result.h"
#include "quant/plan/plan.h"

namespace onnxquant {

struct Emission {
  Model model;
  std::size_t qdq_nodes = 0;
  std::size_t quantized_nodes = 0;
  /// The nodes that stayed float, with the plan's reasons.
  std::vector<FloatNode> float_nodes;
  std::vector<IntegerIo> integer_ports;
};

/// Validates `plan`, and applies it to the prepared model, which has its rescalings already. The opset is raised where
/// the types need it.
Emission emit(Model model, const Plan& plan, std::size_t threads);

}  // namespace onnxquant
