#pragma once

#include <cstdint>
#include <string>

#include "model/graph/model.h"

namespace onnxquant {

struct RandomGraph {
  std::string text;  ///< For the message of a failure.
  Model model;
};

/// A valid float model with an open batch: convolutions with what usually follows them, then products. Its tensors are
/// read by several nodes or by none, and some in the middle are outputs.
RandomGraph random_graph(std::uint64_t seed);

}  // namespace onnxquant
