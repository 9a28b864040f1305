#pragma once

#include <cstdint>
#include <string>

#include "model/graph/model.h"

namespace onnxquant {

struct RandomGraph {
  std::string text;  ///< The graph's text, for the message of a failed test.
  Model model;
};

/// Draws a valid float model with a dynamic batch: convolutions with what usually follows them, then MatMuls. Its
/// tensors are read by several nodes or by none, and some in the middle are outputs.
RandomGraph random_graph(std::uint64_t seed);

}  // namespace onnxquant
