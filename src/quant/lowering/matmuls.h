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

/// Inserts `follower` after `node`. It takes over the name of the node's output, which becomes its first input.
void follow_with(Editor& editor, const Node& node, Node follower, std::string_view suffix);

std::optional<QuantizedMatMul> match_matmul(const GraphIndex& index, const Node& node);

/// Returns the QuantizeLinear that feeds the node's first operand, or null if that is not quantized.
const Node* input_quantizer(const GraphIndex& index, const Node& node);

/// Returns the transpose of `name`: a new constant, a Transpose before `anchor`, or an earlier Transpose's input.
std::string transposed_matrix(Editor& editor, const Node& anchor, const std::string& name);

/// Moves a Gemm's bias into a new Add after it, which takes over the name of the output.
void split_off_bias(Editor& editor, const Node& gemm);

/// Moves a Gemm's bias, its factors and the transposition of its input into nodes of their own. The caller must then
/// replace the Gemm by a node that only multiplies.
void reduce_to_matmul(Editor& editor, const Node& node);

/// Turns a Gemm into a MatMul and an Add, transposing the quantized weight if needed. Returns the new MatMul.
QuantizedMatMul as_matmul(Editor& editor, const QuantizedMatMul& matmul);

/// Flattens `source` to a matrix for use as the MatMul's first operand, and returns that. A Reshape after the MatMul
/// restores the leading axes.
std::string as_rows(Editor& editor, const Node& matmul, const std::string& source, std::int64_t columns);

}  // namespace onnxquant
