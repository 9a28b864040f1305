#pragma once

#include "model/graph/editor.h"
#include "quant/plan/plan.h"

namespace onnxquant {

struct Emission {
  Model model;
  std::size_t qdq_nodes = 0;
  std::size_t quantized_nodes = 0;
  /// The nodes that stayed float, with the plan's reasons.
  std::vector<FloatNode> float_nodes;
  std::vector<IntegerIo> integer_io;
};

/// Validates `plan` and applies it to the prepared model, which must already have the plan's rescalings. The opset is
/// raised if the quantized types need it.
Emission emit(Model model, const Plan& plan, std::size_t threads);

/// Adds the plan's shifts to the biases of the nodes whose weights it quantizes. A node without a bias gets one.
/// Returns the nodes whose biases are then to be int32.
std::vector<std::string> shift_biases(Editor& editor, const Plan& plan);

/// Inserts the Q/DQ nodes of a valid plan. A tensor `t` is followed by `t_quantized` and `t_dequantized`. A graph
/// output keeps its name, and so does the result of a Relu or Clip that the quantizer's own saturation replaces.
void insert_qdq(Editor& editor, const Plan& plan, std::span<const std::string> integer_biases, std::size_t threads);

}  // namespace onnxquant
