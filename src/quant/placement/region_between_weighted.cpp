#include <numeric>
#include <ranges>

#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "model/passes/passes.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {
namespace {

using Names = HashSet<std::string>;

class RegionFinder {
 public:
  explicit RegionFinder(const RegionScope& scope)
      : scope_(&scope), index_(scope.index), target_(scope.target), nodes_(all_nodes(index_->model().graph)) {
    for (const SelectedNode& selected : scope.selection->nodes) {
      if (scope.runs_in_integers(selected)) weighted_[selected.node] = selected.needs;
    }
    for (const std::vector<const Node*>& nodes : find_gelus(*index_)) in_gelus_.insert(nodes.begin(), nodes.end());
  }

  IntegerRegion find() {
    find_lossless_results();
    Names inputs;
    for (const ValueInfo& input : index_->model().graph.inputs) {
      const bool qualifies =
          input.type.element == ElementType::float32 && scope_->is_fit(input.name) && !index_->is_output(input.name);
      if (scope_->rules->integer_io && qualifies) inputs.insert(input.name);
    }
    const IntegerRegion reachable = grow(inputs, [](const Node&) { return true; }, nullptr);

    Names wanted;
    HashSet<const Node*> useful;
    for (const auto& [node, read] : reachable.members | std::views::reverse) {
      const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
      if (!weighted_.contains(node) && std::ranges::none_of(node->outputs, is_wanted)) continue;
      useful.insert(node);
      for (const std::size_t input : read) wanted.insert(node->input(input));
    }
    std::erase_if(inputs, [&](const std::string& name) { return !wanted.contains(name); });
    // A Relu or Clip narrows the range of the quantized tensor before it, so it stays even if it leads nowhere.
    const auto is_allowed = [&](const Node& node) { return useful.contains(&node) || role_of(node) == Role::clamps; };
    return grow(inputs, is_allowed, &wanted);
  }

 private:
  // Whether the node passes a quantized first input on at the same scale, without rounding it again.
  [[nodiscard]] bool keeps_scale(const Node& node) const {
    if (index_->graph_of(node.input(0)) != &index_->graph_of(node)) return false;
    if (role_of(node) == Role::clamps) {
      return index_->sole_consumer(node.input(0)) == &node && index_->producer(node.input(0)) &&
             clamp_interval(*index_, node) && !scope_->excludes(node);
    }
    const bool moves = role_of(node) == Role::moves_values || role_of(node) == Role::interpolates;
    return moves && target_->keeps_quantized.contains(node.op_type) && scope_->admits(node);
  }

  [[nodiscard]] bool can_carry(const Node& node, const Names& integers) const {
    if (!std::ranges::all_of(node.outputs,
                             [&](const std::string& name) { return !name.empty() && scope_->is_fit(name); }))
      return false;
    // A GELU is one float kernel, which is faster and more exact than integer Muls around an Erf.
    if (in_gelus_.contains(&node)) return false;
    if (!node.is_standard() || !target_->integer_kernels.contains(node.op_type) || is_misread_pool(node)) {
      return integers.contains(node.input(0)) && keeps_scale(node);
    }
    // One scale represents a single constant exactly, but not many constants of different magnitudes.
    const auto can_be_integer = [&](const std::string& name) {
      const Tensor* constant = index_->float_constant(name);
      return constant ? constant->size() == 1 && has_plain_values(*constant) : scope_->is_fit(name);
    };
    return std::ranges::any_of(node.inputs, [&](const std::string& name) { return integers.contains(name); }) &&
           std::ranges::all_of(node.inputs, can_be_integer) && scope_->admits(node);
  }

  // Returns the inputs to quantize. The gate of x * HardSigmoid(x) is float anyway, so it is spared a rounding.
  [[nodiscard]] std::vector<std::size_t> integer_inputs(const Node& node, const Names& integers) const {
    for (std::size_t input = 0; has(node, Trait::multiplies) && input < 2; ++input) {
      const Node* gate = index_->producer(node.input(1 - input));
      if (gate && gate->input(0) == node.input(input) && !integers.contains(node.input(1 - input))) return {input};
    }
    const bool all = role_of(node) == Role::other || role_of(node) == Role::joins;
    std::vector<std::size_t> inputs(all ? node.inputs.size() : 1);
    std::iota(inputs.begin(), inputs.end(), 0);
    return inputs;
  }

  // Finds the outputs that can be quantized at no extra loss, because all their readers would quantize them anyway.
  void find_lossless_results() {
    const auto reads_values = [](const Use& use) { return role_of(*use.node) != Role::reads_shape; };
    const auto rounds = [&](const Use& use) {
      if (!reads_values(use)) return true;
      if (use.input != 0) return false;
      if (weighted_.contains(use.node)) return true;
      return keeps_scale(*use.node) && role_of(*use.node) != Role::interpolates &&
             std::ranges::all_of(use.node->outputs, [&](const std::string& name) { return lossless_.contains(name); });
    };
    for (const Node* node : nodes_ | std::views::reverse) {
      for (const std::string& name : node->outputs) {
        const auto uses = index_->uses(name);
        if (std::ranges::any_of(uses, reads_values) && !index_->is_output(name) && std::ranges::all_of(uses, rounds))
          lossless_.insert(name);
      }
    }
  }

  // `wanted` has the tensors that lead to a weighted node as integers. It is null as long as those are not known.
  [[nodiscard]] bool writes_integers(const std::string& output, Needs needs, const Names* wanted) const {
    if (needs == Needs::input_and_output || lossless_.contains(output)) return true;
    if (needs != Needs::input_and_wanted_output) return false;
    // OpenVINO turns a pointwise Conv before a Transpose or a Reshape into a wrong MatMul, unless Q/DQ lie between.
    const Node* reader = index_->sole_consumer(output);
    return !wanted || wanted->contains(output) || (reader && role_of(*reader) == Role::moves_values);
  }

  template <typename Allowed>
  [[nodiscard]] IntegerRegion grow(const Names& integer_inputs_of_model, const Allowed& allowed,
                                   const Names* wanted) const {
    IntegerRegion region{.results = integer_inputs_of_model};
    for (const Node* node : nodes_) {
      if (const auto found = weighted_.find(node); found != weighted_.end()) {
        const std::string& output = node->output(0);
        const Node* reader = index_->sole_consumer(output);
        const bool has_own_quantizer = reader && reader->is("QuantizeLinear");
        region.members.push_back({.node = node, .inputs = {0}});
        if (writes_integers(output, found->second, wanted) && scope_->is_fit(output) && !has_own_quantizer)
          region.results.insert(output);
      } else if (allowed(*node) && can_carry(*node, region.results)) {
        region.members.push_back({.node = node, .inputs = integer_inputs(*node, region.results)});
        region.results.insert(node->outputs.begin(), node->outputs.end());
      }
    }
    return region;
  }

  const RegionScope* scope_;
  const GraphIndex* index_;
  const TargetTraits* target_;

  std::vector<const Node*> nodes_;
  HashMap<const Node*, Needs> weighted_;
  HashSet<const Node*> in_gelus_;
  Names lossless_;
};

}  // namespace

IntegerRegion region_between_weighted(const RegionScope& scope) { return RegionFinder(scope).find(); }

}  // namespace onnxquant
