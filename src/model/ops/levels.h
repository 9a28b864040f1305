#pragma once

#include "model/graph/index.h"

// Finds the tensors whose size the samples cannot show, since it follows something that the model is indifferent to.

namespace onnxquant {

/// Finds the tensors that scale with the level of an input, and that only lead into a norm which removes that level.
/// Such a model takes a quiet input as well as a loud one, and 8 bits that fit the loud one would erase the other.
HashSet<std::string> find_level_free_tensors(const GraphIndex& index);

/// Finds the sums over a dimension that the model leaves open, and what is computed from them until they are divided.
/// They grow with the length of the input.
HashSet<std::string> find_growing_tensors(const GraphIndex& index);

/// Finds the tensors that scale with an input that has a default. An adapter's default makes them zero.
HashSet<std::string> find_adapter_tensors(const GraphIndex& index);

}  // namespace onnxquant
