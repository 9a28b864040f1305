#include "quant/integer_region.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ops/roles.h"
#include "tensor/convert.h"

namespace onnxquant {
namespace {

class RegionFinder {
 public:
  RegionFinder(const GraphIndex& index, const Target& target, const PlacementRules& rules,
               const std::unordered_map<const Node*, Needs>& weighted)
      : index_(&index),
        target_(&target),
        rules_(&rules),
        weighted_(&weighted),
        nodes_(all_nodes(index.model().graph)) {}

  IntegerRegion find() {
    find_lossless_results();
    const IntegerRegion reachable = grow([](const Node&) { return true; });

    std::unordered_set<std::string> wanted;
    std::unordered_set<const Node*> useful;
    for (const Node* node : reachable.nodes | std::views::reverse) {
      const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
      if (!weighted_->contains(node) && std::ranges::none_of(node->outputs, is_wanted)) continue;
      useful.insert(node);
      for (const std::size_t input : integer_inputs(*node)) wanted.insert(node->input(input));
    }
    // A clamp narrows the range of the integers before it, wherever they go.
    return grow([&](const Node& node) { return useful.contains(&node) || role_of(node) == Role::clamps; });
  }

 private:
  [[nodiscard]] bool is_fit(const std::string& tensor) const { return !rules_->unfit.contains(tensor); }

  // Whether the node, given integers at its first input, gives them on without new rounding.
  [[nodiscard]] bool keeps_scale(const Node& node) const {
    if (index_->graph_of(node.input(0)) != &index_->graph_of(node)) return false;
    if (role_of(node) == Role::clamps) {
      return index_->sole_consumer(node.input(0)) == &node && clamp_interval(*index_, node) &&
             !rules_->filter.exclusion(node);
    }
    const bool moves = role_of(node) == Role::moves_values || role_of(node) == Role::interpolates;
    return moves && target_->keeps_codes.contains(node.op_type) && !rules_->filter.refusal(node);
  }

  [[nodiscard]] bool can_carry(const Node& node, const std::unordered_set<std::string>& integers) const {
    if (!std::ranges::all_of(node.outputs, [&](const std::string& name) { return !name.empty() && is_fit(name); }))
      return false;
    if (!node.is_standard() || !target_->integer_kernels.contains(node.op_type)) {
      return integers.contains(node.input(0)) && keeps_scale(node);
    }
    // One scale holds a single constant exactly, but not many of differing sizes.
    const auto can_be_integer = [&](const std::string& name) {
      const Tensor* constant = index_->float_constant(name);
      return constant ? constant->size() == 1 && all_finite(*constant) : is_fit(name);
    };
    return std::ranges::any_of(node.inputs, [&](const std::string& name) { return integers.contains(name); }) &&
           std::ranges::all_of(node.inputs, can_be_integer) && !rules_->filter.refusal(node);
  }

  // A node that can write floats writes integers where all its readers would round them anyway.
  void find_lossless_results() {
    for (const Node* node : nodes_ | std::views::reverse) {
      const auto rounds = [&](const Use& use) {
        if (role_of(*use.node) == Role::reads_shape) return true;
        if (use.input != 0) return false;
        if (weighted_->contains(use.node)) return true;
        return keeps_scale(*use.node) && role_of(*use.node) != Role::interpolates &&
               std::ranges::all_of(use.node->outputs,
                                   [&](const std::string& name) { return lossless_.contains(name); });
      };
      for (const std::string& name : node->outputs) {
        const auto uses = index_->uses(name);
        const bool feeds_values =
            std::ranges::any_of(uses, [](const Use& use) { return role_of(*use.node) != Role::reads_shape; });
        if (feeds_values && !index_->is_output(name) && std::ranges::all_of(uses, rounds)) lossless_.insert(name);
      }
    }
  }

  template <typename Allowed>
  [[nodiscard]] IntegerRegion grow(const Allowed& allowed) const {
    IntegerRegion region;
    for (const Node* node : nodes_) {
      if (const auto found = weighted_->find(node); found != weighted_->end()) {
        const std::string& output = node->output(0);
        const Node* reader = index_->sole_consumer(output);
        const bool has_own_quantizer = reader && reader->is("QuantizeLinear");
        const bool writes_integers = found->second == Needs::input_and_output || lossless_.contains(output);
        region.nodes.push_back(node);
        if (writes_integers && is_fit(output) && !has_own_quantizer) region.results.insert(output);
      } else if (allowed(*node) && can_carry(*node, region.results)) {
        region.nodes.push_back(node);
        region.results.insert(node->outputs.begin(), node->outputs.end());
      }
    }
    return region;
  }

  const GraphIndex* index_;
  const Target* target_;
  const PlacementRules* rules_;
  const std::unordered_map<const Node*, Needs>* weighted_;
  std::vector<const Node*> nodes_;
  std::unordered_set<std::string> lossless_;
};

}  // namespace

std::vector<std::size_t> integer_inputs(const Node& node) {
  const bool all = role_of(node) == Role::other || role_of(node) == Role::joins;
  std::vector<std::size_t> inputs(all ? node.inputs.size() : 1);
  std::iota(inputs.begin(), inputs.end(), 0);
  return inputs;
}

IntegerRegion find_integer_region(const GraphIndex& index, const Target& target, const PlacementRules& rules,
                                  const std::unordered_map<const Node*, Needs>& weighted) {
  return RegionFinder(index, target, rules, weighted).find();
}

}  // namespace onnxquant
