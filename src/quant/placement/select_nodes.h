#pragma once

#include "model/ops/weights.h"
#include "onnxquant/result.h"
#include "quant/placement/rules.h"
#include "quant/targets/target.h"

namespace onnxquant {

/// A node whose weights are quantized.
struct SelectedNode {
  const Node* node = nullptr;
  WeightLayout layout;
  Needs needs = Needs::no_integer_kernel;
  const NodeFormat* format = nullptr;
};

struct Selection {
  std::vector<SelectedNode> nodes;  ///< They are in execution order.
  std::vector<FloatNode> float_nodes;
  std::vector<std::string> warnings;
  const Node* first_past_early_stop = nullptr;
  HashSet<std::string> exact;   ///< See `find_exact_tensors`.
  HashSet<std::string> masked;  ///< See `find_masked_tensors`.
};

/// Divides the nodes that have weights into those that are quantized and those that stay float, each with the reason.
/// The result points into `rules`.
Selection select_nodes(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules,
                       const Findings& findings);

/// Whether a float32 constant is finite and holds no mask.
bool has_plain_values(const Tensor& constant);

/// Returns the largest block size up to the format's that the target takes for a node's weight, or 0 if it has none.
std::size_t fitting_block_size(const GraphIndex& index, const Node& node, const WeightLayout& layout,
                               const NodeFormat& format, const TargetTraits& target);

}  // namespace onnxquant
