#include "search/tuner/regions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/disjoint_sets.h"
#include "model/ops/filters.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"

namespace onnxquant {
namespace {

using Indices = std::vector<std::size_t>;

double size_of(const TensorSizes& sizes, const std::string& tensor) {
  const auto found = sizes.find(tensor);
  return found == sizes.end() ? 0 : found->second;
}

// A node without weights joins the latest leaf that it reads from, or else the first that reads it.
std::map<const Node*, std::size_t> assign_nodes(const GraphIndex& index, const std::set<std::string>& weighted,
                                                const TensorSizes& sizes, std::vector<Leaf>& leaves) {
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  std::map<const Node*, std::size_t> owners;
  const auto is_free = [&](const Node& node) {
    return !owners.contains(&node) && !weight_layout(index, node) && size_of(sizes, node.output(0)) > 0;
  };
  for (const Node* node : nodes) {
    if (weighted.contains(node->name)) {
      owners[node] = leaves.size();
      leaves.push_back({.weighted = node});
    } else if (is_free(*node)) {
      for (const std::string& name : node->inputs) {
        const auto source = size_of(sizes, name) > 0 ? owners.find(index.producer(name)) : owners.end();
        if (source != owners.end()) owners[node] = std::max(owners[node], source->second);
      }
    }
  }
  for (const Node* node : std::views::reverse(nodes)) {
    for (const Use& use : index.uses(node->output(0))) {
      if (is_free(*node) && owners.contains(use.node)) owners[node] = owners.at(use.node);
    }
  }
  for (const Node* node : nodes) {
    if (owners.contains(node)) leaves[owners.at(node)].nodes.push_back(node);
  }
  return owners;
}

// Hashes a leaf's structure. Sizes are rounded to a quarter of an octave, since with text they vary between samples.
std::string leaf_signature(const GraphIndex& index, const Leaf& leaf, const TensorSizes& sizes) {
  std::string text;
  for (const Node* node : leaf.nodes) {
    text +=
        fmt::format("{} {} {:.0f}(", node->domain, node->op_type, 4 * std::log2(1 + size_of(sizes, node->output(0))));
    for (const std::string& name : node->inputs) {
      const auto inner = std::ranges::find(leaf.nodes, index.producer(name));
      if (const Tensor* constant = index.constant(name)) text += to_string(constant->shape());
      text += inner == leaf.nodes.end() ? "," : fmt::format("#{},", inner - leaf.nodes.begin());
    }
    std::set<std::string> attributes;
    for (const Attribute& attribute : node->attributes) {
      attributes.insert(fmt::format("{}={} {} {}", attribute.name, node->integer(attribute.name, 0),
                                    node->integers(attribute.name), node->text(attribute.name, "")));
    }
    text += fmt::format("{})", attributes);
  }
  return stable_hash(text);
}

// Estimates a leaf's work in multiplications. Moving a value and calling a kernel each count as many of them.
void estimate_work(const GraphIndex& index, const TensorSizes& sizes, Leaf& leaf) {
  constexpr double cost_of_value = 12;
  constexpr double cost_of_node = 5e4;
  constexpr double cost_of_loading = 4;
  const auto filters = filters_of(index, *leaf.weighted);
  const auto layout = weight_layout(index, *leaf.weighted);
  const auto weights = static_cast<double>(index.constant(leaf.weighted->input(layout->weight))->size());
  leaf.is_dense = filters && filters->inputs * filters->taps >= 32 && filters->outputs >= 8 &&
                  !has(*leaf.weighted, Trait::transposed_convolution);
  leaf.weight_share = weights;
  if (filters)
    leaf.work = size_of(sizes, leaf.weighted->output(0)) * static_cast<double>(filters->inputs * filters->taps) *
                (filters->outputs < 8 ? 4 : 1);
  if (layout->activation) leaf.work += cost_of_loading * weights;
  for (const Node* node : leaf.nodes) leaf.work += cost_of_node + (cost_of_value * size_of(sizes, node->output(0)));
}

template <typename Item>
void to_shares(std::vector<Item>& items, double Item::* field) {
  double total = 0;
  for (const Item& item : items) total += item.*field;
  for (Item& item : items) item.*field /= std::max(total, 1.0);
}

class Splitter {
 public:
  explicit Splitter(const RegionMap& map) : map_(&map), readers_(map.leaves.size()) {
    for (const Link& link : map.links) readers_[link.from].push_back(link.to);
  }

  // Builds the region of `leaves`. `source` is the leaf before them, whose values may be read anywhere among them.
  [[nodiscard]] Region region_of(const Indices& leaves, std::optional<std::size_t> source, int depth = 0) const {
    constexpr int deepest = 12;
    Region region{.leaves = leaves, .signature = signature_of(leaves)};
    if (leaves.size() < 2) return region;
    std::vector<Indices> parts = side_by_side(leaves);
    const bool is_sequence = parts.size() == 1;
    if (is_sequence) parts = in_sequence(leaves, source);
    const bool last_joins_branches = side_by_side({leaves.begin(), leaves.end() - 1}).size() > 1;
    if (parts.size() == 1 && !last_joins_branches) parts = in_sequence(leaves, std::nullopt);
    if (parts.size() == 1) parts = before_convergence(leaves);
    if (depth == deepest) {
      parts.clear();
      for (const std::size_t leaf : leaves) parts.push_back({leaf});
    }
    for (const Indices& part : parts) {
      region.children.push_back(region_of(part, source, depth + 1));
      if (is_sequence) source = part.back();
    }
    return region;
  }

 private:
  static std::optional<std::size_t> position_in(const Indices& leaves, std::size_t leaf) {
    const auto found = std::ranges::lower_bound(leaves, leaf);
    return found != leaves.end() && *found == leaf ? std::optional(static_cast<std::size_t>(found - leaves.begin()))
                                                   : std::nullopt;
  }

  [[nodiscard]] std::string signature_of(const Indices& leaves) const {
    if (leaves.size() == 1) return map_->leaves[leaves[0]].signature;
    std::string text;
    for (const std::size_t leaf : leaves) {
      text += map_->leaves[leaf].signature;
      for (const std::size_t reader : readers_[leaf]) {
        if (const auto position = position_in(leaves, reader)) text += fmt::format(">{}", *position);
      }
    }
    return stable_hash(text);
  }

  // Splits `leaves` into a sequence, cutting after each leaf that no link from an earlier leaf skips over.
  [[nodiscard]] std::vector<Indices> in_sequence(const Indices& leaves, std::optional<std::size_t> source) const {
    std::size_t reach = 0;
    const auto extend = [&](std::size_t leaf) {
      for (const std::size_t reader : readers_[leaf]) reach = std::max(reach, position_in(leaves, reader).value_or(0));
    };
    if (source) extend(*source);
    std::vector<Indices> parts(1);
    for (std::size_t at = 0; at < leaves.size(); ++at) {
      parts.back().push_back(leaves[at]);
      if (reach <= at && at + 1 < leaves.size()) parts.emplace_back();
      extend(leaves[at]);
    }
    return parts;
  }

  [[nodiscard]] std::vector<Indices> side_by_side(const Indices& leaves) const {
    DisjointSets linked;
    for (std::size_t at = 0; at < leaves.size(); ++at) linked.add();
    for (std::size_t at = 0; at < leaves.size(); ++at) {
      for (const std::size_t reader : readers_[leaves[at]]) {
        const auto [first, second] =
            std::minmax({linked.find(at), linked.find(position_in(leaves, reader).value_or(at))});
        linked.unite(first, second);
      }
    }
    std::map<std::size_t, Indices> branches;
    for (std::size_t at = 0; at < leaves.size(); ++at) branches[linked.find(at)].push_back(leaves[at]);
    std::vector<Indices> parts;
    std::ranges::move(std::views::values(branches), std::back_inserter(parts));
    return parts;
  }

  // Splits off the last leaves, in which branches converge, until the rest can be split further.
  [[nodiscard]] std::vector<Indices> before_convergence(Indices leaves) const {
    std::vector<Indices> parts;
    do {
      parts.insert(parts.begin(), {leaves.back()});
      leaves.pop_back();
    } while (leaves.size() > 1 && side_by_side(leaves).size() == 1 && in_sequence(leaves, std::nullopt).size() == 1);
    parts.insert(parts.begin(), leaves);
    return parts;
  }

  const RegionMap* map_;
  std::vector<Indices> readers_;
};

void collect(const Region& parent, std::vector<const Region*>& regions) {
  for (const Region& child : parent.children) {
    regions.push_back(&child);
    collect(child, regions);
  }
}

}  // namespace

std::vector<const Region*> RegionMap::regions() const {
  std::vector<const Region*> all;
  collect(root, all);
  return all;
}

RegionMap find_regions(const GraphIndex& index, const std::set<std::string>& weighted, const TensorSizes& sizes) {
  RegionMap map;
  const auto owners = assign_nodes(index, weighted, sizes, map.leaves);
  std::map<std::pair<std::size_t, std::size_t>, std::set<std::string>> passed;
  for (std::size_t at = 0; at < map.leaves.size(); ++at) {
    Leaf& leaf = map.leaves[at];
    leaf.signature = leaf_signature(index, leaf, sizes);
    estimate_work(index, sizes, leaf);
    for (const Node* node : leaf.nodes) {
      for (const std::string& name : node->inputs) {
        const auto source = owners.find(index.producer(name));
        const bool carries_data =
            source != owners.end() && size_of(sizes, name) > 0 && role_of(*node) != Role::reads_shape;
        // Values from before a leaf's weighted node, such as a mask, are not part of the flow between layers.
        const auto& others = carries_data ? map.leaves[source->second].nodes : leaf.nodes;
        if (carries_data && source->second < at &&
            std::ranges::find(others, source->first) >= std::ranges::find(others, map.leaves[source->second].weighted))
          passed[{source->second, at}].insert(name);
      }
    }
  }
  for (const auto& [ends, names] : passed) {
    Link& link = map.links.emplace_back(Link{.from = ends.first, .to = ends.second});
    for (const std::string& name : names) link.share += size_of(sizes, name);
  }
  to_shares(map.leaves, &Leaf::work);
  to_shares(map.leaves, &Leaf::weight_share);
  to_shares(map.links, &Link::share);

  Indices all(map.leaves.size());
  std::iota(all.begin(), all.end(), 0);
  map.root = Splitter(map).region_of(all, std::nullopt);
  return map;
}

}  // namespace onnxquant
