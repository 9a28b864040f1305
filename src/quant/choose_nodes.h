#pragma once

#include <string>
#include <vector>

#include "ops/roles.h"
#include "quant/place.h"
#include "support/hash_map.h"

namespace onnxquant {

/// A node whose weights are quantized.
struct Chosen {
  const Node* node = nullptr;
  WeightLayout layout;
  Needs needs = Needs::nothing_helps;
};

struct Choice {
  std::vector<Chosen> chosen;  ///< In running order.
  std::vector<FloatNode> float_nodes;
  HashSet<std::string> exact;   ///< See `find_exact_tensors`.
  HashSet<std::string> masked;  ///< See `find_masked_tensors`.
};

/// Sorts the nodes that have weights into those that are quantized, and the others with their reasons.
Choice choose_nodes(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, Log& log);

/// Whether a float32 constant is finite and holds no mask.
bool has_plain_values(const Tensor& constant);

}  // namespace onnxquant
