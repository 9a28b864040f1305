// Before: MatMul of codes -> Add, at fixed sizes or on matrices;  MatMul or Gemm of codes -> Relu, in float
// After:  MatMul of codes -> Sum;                                 MatMul or Gemm of codes -> Sum of one input -> Relu
// ONNX Runtime would make a float Gemm of the first, and takes the Relu of the second for the end of a fused group,
// which then lacks its QuantizeLinear. Either way the product would run in float.

#include <algorithm>

#include "model/ops/operators.h"
#include "model/passes/match.h"
#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

bool would_become_gemm(const Editor& editor, const Node& matmul, const Node& add) {
  // The product of a Gemm that was split has no declared shape, and is a matrix.
  const auto& shape = editor.type(matmul.output(0)).shape;
  if (!shape || shape->size() == 2) return true;
  const auto rank = editor.rank(other_input(add, matmul.output(0)));
  return std::ranges::all_of(*shape, &Dim::is_fixed) && rank.value_or(1) == 1;
}

std::optional<Use> match_obstacle(const Editor& editor, const Node& node) {
  const auto product = match_matmul(editor, node);
  const Node* reader = product ? editor.sole_consumer(node.output(0)) : nullptr;
  // ONNX Runtime 1.24 fuses nothing with float16 scales, and can crash on a float16 Sum.
  if (!reader || is_floating(product->type) || !editor.float_constant(product->weight->input(1))) return std::nullopt;
  if (!editor.producer(node.input(0), "DequantizeLinear") && product->weight->integer("block_size", 0) == 0)
    return std::nullopt;
  const bool hinders = role_of(*reader) == Role::clamps ||
                       (node.is("MatMul") && reader->is("Add") && would_become_gemm(editor, node, *reader));
  return hinders ? std::optional(editor.uses(node.output(0)).front()) : std::nullopt;
}

void remove_obstacle(Editor& editor, const Use& use) {
  const Node& reader = *use.node;
  if (reader.is("Add")) {
    Node sum = reader;
    sum.op_type = "Sum";
    editor.replace(reader, std::move(sum));
  } else {
    insert_fusion_barrier(editor, reader, use.input, reader.input(use.input) + "_apart");
  }
}

}  // namespace

void keep_matmuls_fusable(Editor& editor) { rewrite_each(editor, match_obstacle, remove_obstacle); }

}  // namespace onnxquant
