#pragma once

#include "model/graph/editor.h"

namespace onnxquant {

/// Puts a one-input Sum before an input of `node`. It is an identity that ONNX Runtime neither removes nor fuses.
inline void insert_fusion_barrier(Editor& editor, const Node& node, std::size_t input, const std::string& hint) {
  editor.set_input(node, input, editor.compute_before(node, {.op_type = "Sum", .inputs = {node.input(input)}}, hint));
}

/// Turns an Add into a Sum, which computes the same, and which ONNX Runtime fuses with nothing.
inline void write_as_sum(Editor& editor, const Node& add) {
  Node sum = add;
  sum.op_type = "Sum";
  editor.replace(add, std::move(sum));
}

}  // namespace onnxquant
