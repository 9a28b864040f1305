#pragma once

#include "model/graph/editor.h"

// Steps that the lowerings of MatMul and Gemm share.

namespace onnxquant {

/// A MatMul or Gemm whose second operand is a stored matrix behind a DequantizeLinear.
struct QuantizedMatMul {
  const Node* node = nullptr;
  const Node* weight = nullptr;  ///< The DequantizeLinear.
  ElementType type = ElementType::undefined;
};

std::optional<QuantizedMatMul> match_matmul(const GraphIndex& index, const Node& node);

/// The QuantizeLinear behind the first operand; null where that is not quantized.
const Node* input_quantizer(const GraphIndex& index, const Node& node);

/// `name` transposed, as a constant or before `anchor`. A transpose of a transpose is its source.
std::string transposed_matrix(Editor& editor, const Node& anchor, const std::string& name);

/// Makes the node write its product alone, and a new Add behind it the rest, under the old output's name.
void split_off_bias(Editor& editor, const Node& gemm);

/// Turns a Gemm into a MatMul with an Add, transposing its codes where needed. Returns the product as it is then.
QuantizedMatMul as_matmul(Editor& editor, const QuantizedMatMul& product);

/// Gives the first operand of a MatMul as a matrix, computed from `source`, and puts a Reshape behind the node that
/// brings the leading axes back.
std::string as_rows(Editor& editor, const Node& matmul, const std::string& source, std::int64_t columns);

}  // namespace onnxquant
