#pragma once

#include <set>

#include "model/graph/index.h"

namespace onnxquant {

/// A weighted node, with the nodes without weights that follow it. It is quantized in one way as a whole.
struct Leaf {
  std::vector<const Node*> nodes;  ///< In running order.
  const Node* weighted = nullptr;
  std::string signature;
  double work = 0;  ///< Its estimated share of the float model's time.
  double weight_share = 0;
  bool is_dense = false;  ///< Whether it is the kind of product that integers usually speed up.
};

/// Float values that pass from one leaf to a later one.
struct Link {
  std::size_t from = 0;
  std::size_t to = 0;
  double share = 0;  ///< Of the values in all links.
};

/// One leaf, or regions that follow each other or lie side by side.
struct Region {
  std::vector<std::size_t> leaves;  ///< Rising.
  std::vector<Region> children;
  /// Equal for regions of the same operators, attributes, sizes and connections, in any model.
  std::string signature;
};

struct RegionMap {
  std::vector<Leaf> leaves;  ///< In running order.
  std::vector<Link> links;
  Region root;

  /// Each region but the root, a parent before its children.
  [[nodiscard]] std::vector<const Region*> regions() const;
};

/// How many values each float tensor holds in a sample.
using TensorSizes = std::map<std::string, double>;

/// Splits a model where its values pass through one point, and then where they diverge and converge. There is a leaf
/// for each of the `weighted` nodes; the others with weights belong to none.
RegionMap find_regions(const GraphIndex& index, const std::set<std::string>& weighted, const TensorSizes& sizes);

/// The same in every run and release.
std::string stable_hash(std::string_view text);

}  // namespace onnxquant
