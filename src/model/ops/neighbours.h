#pragma once

#include <cmath>

#include "model/graph/index.h"
#include "model/ops/operators.h"

// Small questions about a node's neighbours, from which patterns are matched.

namespace onnxquant {

/// Returns the only consumer of the first output of `node` if it is an `op_type`, or else null. `node` may be null.
inline const Node* next_node(const GraphIndex& index, const Node* node, std::string_view op_type) {
  const Node* next = node ? index.sole_consumer(node->output(0)) : nullptr;
  return next && next->is(op_type) ? next : nullptr;
}

/// Returns the node that computes the values of a tensor, before any that only move them. It may be null.
inline const Node* source_of_values(const GraphIndex& index, const std::string& name) {
  const Node* producer = index.producer(name);
  while (producer && role_of(*producer) == Role::moves_values) producer = index.producer(producer->input(0));
  return producer;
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

}  // namespace onnxquant
