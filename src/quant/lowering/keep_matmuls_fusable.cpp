// Before: quantized MatMul -> Add, at fixed sizes or on matrices;  quantized MatMul or Gemm -> float Relu
// After:  quantized MatMul -> Sum;                                 quantized MatMul or Gemm -> one-input Sum -> Relu
// ONNX Runtime would turn the first into a float Gemm. It takes the Relu of the second for the end of a fused group,
// which then lacks its QuantizeLinear. Either way, the matrix multiplication would run in float.

#include <algorithm>

#include "model/ops/operators.h"
#include "model/passes/match.h"
#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

bool would_become_gemm(const Editor& editor, const Node& matmul, const Node& add) {
  // The MatMul of a Gemm that was split has no declared output shape, but its output is a matrix.
  const auto& shape = editor.type(matmul.output(0)).shape;
  if (!shape || shape->size() == 2) return true;
  const auto rank = editor.rank(other_input(add, matmul.output(0)));
  return std::ranges::all_of(*shape, &Dim::is_fixed) && rank.value_or(1) == 1;
}

std::optional<Use> match_obstacle(const Editor& editor, const Node& node) {
  const auto matmul = match_matmul(editor, node);
  const Node* reader = matmul ? editor.sole_consumer(node.output(0)) : nullptr;
  // ONNX Runtime 1.24 fuses nothing with float16 scales, and can crash on a float16 Sum.
  if (!reader || is_floating(matmul->type) || !editor.float_constant(matmul->weight->input(1))) return std::nullopt;
  if (!editor.producer(node.input(0), "DequantizeLinear") && matmul->weight->integer("block_size", 0) == 0)
    return std::nullopt;
  const bool hinders = role_of(*reader) == Role::clamps ||
                       (node.is("MatMul") && reader->is("Add") && would_become_gemm(editor, node, *reader));
  return hinders ? std::optional(editor.uses(node.output(0)).front()) : std::nullopt;
}

void remove_obstacle(Editor& editor, const Use& use) {
  const Node& reader = *use.node;
  if (reader.is("Add")) {
    write_as_sum(editor, reader);
  } else {
    insert_fusion_barrier(editor, reader, use.input, reader.input(use.input) + "_apart");
  }
}

}  // namespace

void keep_matmuls_fusable(Editor& editor) { rewrite_each(editor, match_obstacle, remove_obstacle); }

}  // namespace onnxquant
