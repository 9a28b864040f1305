#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "quant/place.h"

namespace onnxquant {

/// The part of a graph that runs in integers.
struct IntegerRegion {
  /// The quantized weighted nodes, and the nodes that carry integers from one to the next, in running order.
  std::vector<const Node*> nodes;
  /// The tensors that are quantized at their producer.
  std::unordered_set<std::string> results;
};

/// The inputs of a region's node that it reads as integers, weights and biases aside.
std::vector<std::size_t> integer_inputs(const Node& node);

/// Grows the region from the outputs that `weighted` nodes write as integers, through what the target runs in
/// integers, as far as that leads to another weighted node. So a convolutional net stays in integers from its first
/// Conv to its last, and what decodes its result stays float; so do a transformer's residuals, which start at no Conv.
IntegerRegion find_integer_region(const GraphIndex& index, const Target& target, const PlacementRules& rules,
                                  const std::unordered_map<const Node*, Needs>& weighted);

}  // namespace onnxquant
