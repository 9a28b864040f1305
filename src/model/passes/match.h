#pragma once

#include <cmath>

#include "model/graph/editor.h"
#include "model/tensor/convert.h"

// Helpers that the pattern-matching passes share.
namespace onnxquant {

/// Returns the only consumer of the first output of `node` if it is an `op_type`, or else null. `node` may be null.
inline const Node* next_node(const GraphIndex& index, const Node* node, std::string_view op_type) {
  const Node* next = node ? index.sole_consumer(node->output(0)) : nullptr;
  return next && next->is(op_type) ? next : nullptr;
}

inline const std::string& other_input(const Node& node, const std::string& name) {
  return node.input(node.input(0) == name ? 1 : 0);
}

/// Returns the value of a float32 constant with one element and at most one axis, which broadcasts like a scalar.
inline std::optional<float> scalar_constant(const GraphIndex& index, const std::string& name) {
  const Tensor* tensor = index.float_constant(name);
  if (!tensor || tensor->size() != 1 || tensor->rank() > 1) return std::nullopt;
  return tensor->values<float>()[0];
}

inline bool is_about(const GraphIndex& index, const std::string& name, float expected) {
  const auto value = scalar_constant(index, name);
  return value && std::abs(*value - expected) <= 1e-6F * std::abs(expected);
}

/// Whether `node` is a ReduceMean over the last of `rank` axes, which it keeps. `node` may be null.
inline bool averages_last_axis(const GraphIndex& index, const Node* node, std::size_t rank) {
  if (!node || !node->is("ReduceMean") || node->integer("keepdims", 1) == 0) return false;
  const Tensor* given = index.constant(node->input(1));
  const std::vector<std::int64_t> axes =
      given && is_integer(given->type()) ? to_integers(*given) : node->integers("axes");
  return axes.size() == 1 && (axes[0] == -1 || std::cmp_equal(axes[0] + 1, rank));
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
