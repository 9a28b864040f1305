#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// The nodes of x * (Erf(x / sqrt(2)) + 1) * 0.5, with the factors in any order. The last one writes the result.
struct SpelledGelu {
  std::string input;
  std::vector<const Node*> nodes;
};

/// Returns the GELU whose first node, which computes x / sqrt(2), is `node`.
std::optional<SpelledGelu> gelu_from(const GraphIndex& index, const Node& node);

}  // namespace onnxquant
