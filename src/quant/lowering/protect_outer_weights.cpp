// Before: in a subgraph, MatMul(x in float or 16 bits, DequantizeLinear(weight of an enclosing graph))
// After:  the same with a one-input Sum after the DequantizeLinear
// ONNX Runtime 1.32 would fuse the two to MatMulNBits, look for the weight in the subgraph alone, and fail to load.

#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

const Node* match_outer_weight(const Editor& editor, const Node& node) {
  const auto matmul = match_matmul(editor, node);
  if (!matmul || !is_integer(matmul->type) || matmul->weight->integer("block_size", 0) > 0) return nullptr;
  const Node* source = editor.producer(node.input(0), "DequantizeLinear");
  const bool has_integer_kernel =
      source && traits(editor.type(source->input(2)).element).bits == 8 && traits(matmul->type).bits == 8;
  return !has_integer_kernel && editor.graph_of(matmul->weight->input(0)) != &editor.graph_of(node) ? &node : nullptr;
}

}  // namespace

void protect_outer_weights(Editor& editor) {
  rewrite_each(editor, match_outer_weight,
               [](Editor& own, const Node& node) { insert_fusion_barrier(own, node, 1, node.input(1) + "_apart"); });
}

}  // namespace onnxquant
