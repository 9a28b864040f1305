#pragma once

#include <set>

#include "model/graph/index.h"

namespace onnxquant {

/// A weighted node, together with the unweighted nodes that follow it. A leaf is quantized in one way as a whole.
struct Leaf {
  std::vector<const Node*> nodes;  ///< They are in execution order.
  const Node* weighted = nullptr;
  std::string signature;
  double work = 0;  ///< Its estimated share of the float model's time.
  double weight_share = 0;
  bool is_dense = false;  ///< Whether it is a dense MatMul or Conv, which integers usually speed up.
};

/// The float values that pass from one leaf to a later one.
struct Link {
  std::size_t from = 0;
  std::size_t to = 0;
  double share = 0;  ///< Its share of the values in all links.
};

/// A region is one leaf, or a group of regions that run in sequence or in parallel.
struct Region {
  std::vector<std::size_t> leaves;  ///< The indices of its leaves, in ascending order.
  std::vector<Region> children;
  /// A hash that is equal for regions with the same operators, attributes, sizes and connections, in any model.
  std::string signature;
};

struct RegionMap {
  std::vector<Leaf> leaves;  ///< They are in execution order.
  std::vector<Link> links;
  Region root;

  /// Returns all regions except the root, with each parent before its children.
  [[nodiscard]] std::vector<const Region*> regions() const;
};

/// Maps each float tensor to the number of values that it holds in one sample.
using TensorSizes = std::map<std::string, double>;

/// Splits a model where all its values pass through one point, and then where they diverge and converge. There is a
/// leaf for each of the `weighted` nodes. Other nodes with weights belong to no leaf.
RegionMap find_regions(const GraphIndex& index, const std::set<std::string>& weighted, const TensorSizes& sizes);

}  // namespace onnxquant
