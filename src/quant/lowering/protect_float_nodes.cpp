// Before: DequantizeLinear -> Conv(float weight) -> QuantizeLinear; likewise ConvTranspose, Gemm, and some pools
// After:  DequantizeLinear -> Sum -> Conv(float weight) -> QuantizeLinear
// ONNX Runtime would otherwise quantize the weight itself, to full-range int8, or misread the pool.

#include "model/ops/neighbours.h"
#include "model/ops/weights.h"
#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

// ONNX Runtime moves Q and DQ across nodes that only move values, so such nodes do not prevent a fusion.
bool follows_dequantize(const GraphIndex& index, const Node& node) {
  const Node* producer = source_of_values(index, node.input(0));
  return producer && producer->is("DequantizeLinear");
}

bool precedes_quantize(const GraphIndex& index, const Node& node) {
  const Node* reader = index.sole_consumer(node.output(0));
  while (reader && (role_of(*reader) == Role::moves_values || role_of(*reader) == Role::clamps)) {
    reader = index.sole_consumer(reader->output(0));
  }
  return reader && reader->is("QuantizeLinear");
}

const Node* match_float_node_between_qdq(const Editor& editor, const Node& node, bool is_for_cpu) {
  const bool has_float_weight = role_of(node) == Role::weighted && !node.is("MatMul") &&
                                (editor.float_constant(node.input(1)) || folded_weight(editor, node.input(1)));
  const bool is_odd_pool = is_misread_pool(node) && (is_for_cpu || !node.integers("dilations").empty());
  return (has_float_weight || is_odd_pool) && follows_dequantize(editor, node) && precedes_quantize(editor, node)
             ? &node
             : nullptr;
}

void protect_float_node(Editor& editor, const Node& node) {
  insert_fusion_barrier(editor, node, 0, node.name + "_stays_float");
}

}  // namespace

void protect_float_nodes(Editor& editor, bool is_for_cpu) {
  const auto match = [&](const Editor& index, const Node& node) {
    return match_float_node_between_qdq(index, node, is_for_cpu);
  };
  rewrite_each(editor, match, protect_float_node);
}

}  // namespace onnxquant
