#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Attention as exporters spell it out: Softmax(scale * Q K^T + masks) V, between nodes that split and join the heads.
struct SpelledAttention {
  /// The queries, keys and values, each of the shape (batch, positions, heads * head size).
  std::array<std::string, 3> operands;
  std::int64_t heads = 0;
  float scale = 1;
  std::vector<std::string> masks;  ///< What is added to the scores.
  std::string scores;              ///< The Softmax's input.
  bool replaces_nan = false;       ///< Whether a query for which all keys are masked by -infinity gets zeros.
  const Node* last = nullptr;      ///< The Reshape that joins the heads.
};

/// Returns the float32 attention around a Softmax, if nothing else reads the values that arise within it.
std::optional<SpelledAttention> attention_around(const GraphIndex& index, const Node& softmax);

}  // namespace onnxquant
