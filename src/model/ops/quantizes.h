#pragma once

#include <algorithm>

#include "model/graph/model.h"

namespace onnxquant {

/// Whether a model rounds any tensor while it runs, with a stored range or with one that it finds then.
inline bool quantizes_activations(const Model& model) {
  return std::ranges::any_of(all_nodes(model.graph), [](const Node* node) {
    return node->is("QuantizeLinear") || node->is("DynamicQuantizeLinear");
  });
}

}  // namespace onnxquant
