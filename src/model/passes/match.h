#pragma once

#include "model/graph/editor.h"
#include "model/ops/neighbours.h"
#include "model/tensor/convert.h"

// Helpers that the pattern-matching passes share.
namespace onnxquant {

inline bool is_last_axis(std::int64_t axis, std::size_t rank) { return axis == -1 || std::cmp_equal(axis + 1, rank); }

/// Whether `node` is a ReduceMean over the last of `rank` axes, which it keeps. `node` may be null.
inline bool averages_last_axis(const GraphIndex& index, const Node* node, std::size_t rank) {
  if (!node || !node->is("ReduceMean") || node->integer("keepdims", 1) == 0) return false;
  const Tensor* given = index.constant(node->input(1));
  const std::vector<std::int64_t> axes =
      given && is_integer(given->type()) ? to_integers(*given) : node->integers("axes");
  return axes.size() == 1 && is_last_axis(axes[0], rank);
}

/// Whether the node squares its first input.
inline bool is_square(const GraphIndex& index, const Node& node) {
  return (node.is("Pow") && is_about(index, node.input(1), 2)) || (node.is("Mul") && node.input(0) == node.input(1));
}

/// Nodes that together compute what `fused` does. The last of them writes the result.
struct Fusion {
  std::vector<const Node*> nodes;
  Node fused;
};

/// Replaces the matched nodes with the fused node, which takes the last one's position, name and outputs.
inline void apply_fusion(Editor& editor, Fusion& fusion) {
  const Node& last = *fusion.nodes.back();
  fusion.nodes.pop_back();
  for (const Node* node : fusion.nodes) editor.remove(*node);
  fusion.fused.name = last.name;
  fusion.fused.outputs = last.outputs;
  fusion.fused.rest = last.rest;
  editor.replace(last, std::move(fusion.fused));
}

}  // namespace onnxquant
