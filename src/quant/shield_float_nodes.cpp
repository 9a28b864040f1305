// Before: DequantizeLinear -> Conv(float weight) -> QuantizeLinear; likewise ConvTranspose and Gemm
// After:  DequantizeLinear -> Sum -> Conv(float weight) -> QuantizeLinear
// A Sum of one input is an identity that the runtime does not remove.

#include <algorithm>

#include "ops/roles.h"
#include "quant/emit.h"

namespace onnxquant {
namespace {

// The runtime moves Q and DQ across nodes that only move values, so those hide nothing.
bool follows_dequantize(const GraphIndex& index, const Node& node) {
  const Node* producer = index.producer(node.input(0));
  while (producer && role_of(*producer) == Role::moves_values) producer = index.producer(producer->input(0));
  return producer && producer->is("DequantizeLinear");
}

bool precedes_quantize(const GraphIndex& index, const Node& node) {
  const Node* reader = index.sole_consumer(node.output(0));
  while (reader && (role_of(*reader) == Role::moves_values || role_of(*reader) == Role::clamps)) {
    reader = index.sole_consumer(reader->output(0));
  }
  return reader && reader->is("QuantizeLinear");
}

const Node* match_exposed(const Editor& editor, const Node& node) {
  const bool has_float_weight =
      role_of(node) == Role::weighted && !node.is("MatMul") && editor.float_constant(node.input(1));
  return has_float_weight && follows_dequantize(editor, node) && precedes_quantize(editor, node) ? &node : nullptr;
}

void shield(Editor& editor, const Node& node) {
  const std::string copy = editor.fresh_name(node.name + "_stays_float");
  editor.insert_before(node, {.op_type = "Sum", .inputs = {node.input(0)}, .outputs = {copy}});
  editor.set_input(node, 0, copy);
}

}  // namespace

void shield_float_nodes(Editor& editor) { rewrite_each(editor, match_exposed, shield); }

}  // namespace onnxquant
