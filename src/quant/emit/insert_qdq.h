#pragma once

#include "model/graph/editor.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// Writes the Q/DQ nodes of a valid plan. A tensor `t` is followed by `t_quantized` and `t_dequantized`. An output
/// keeps its name, and so does the result of a Relu or Clip that the quantizer's own saturation replaces.
void insert_qdq(Editor& editor, const Plan& plan, std::span<const std::string> integer_biases, std::size_t threads);

}  // namespace onnxquant
