#pragma once

#include "graph/editor.h"
#include "quant/placement.h"

namespace onnxquant {

struct Emission {
  Model model;
  std::size_t qdq_nodes = 0;
  std::size_t quantized_nodes = 0;
  /// The weighted nodes that stayed float, with the plan's reasons.
  std::vector<FloatNode> float_nodes;
};

/// Validates `plan`, and writes its Q/DQ nodes into the prepared model, whose opset is raised where the types need it.
/// A tensor `t` is followed by `t_quantized` and `t_dequantized`. An output keeps its name, and so does the result
/// of a Relu or Clip that the quantizer's own saturation replaces.
Emission emit(Model model, const Plan& plan, std::size_t threads);

/// ONNX Runtime quantizes a float weight by itself, to full-range int8, where its node lies between a DequantizeLinear
/// and a QuantizeLinear. This hides that pattern, so that a node which is to stay float does.
void shield_float_nodes(Editor& editor);

}  // namespace onnxquant
