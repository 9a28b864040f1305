#include "quant/placement/select_nodes.h"

#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/readers.h"
#include "runtime/statistics/kernels.h"

namespace onnxquant {
namespace {

using Reason = std::optional<std::string>;

class Selector {
 public:
  Selector(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, const Findings& findings)
      : index_(&index),
        target_(&target),
        rules_(&rules),
        findings_(&findings),
        selection_{.exact = find_exact_tensors(index), .masked = find_masked_tensors(index, weakest_mask)},
        spectral_(find_spectral_tensors(index)) {
    // No integer type holds these either, and only such a target would quantize between the nodes that compute them.
    if (target.spread != Spread::everywhere) return;
    selection_.exact.insert(spectral_.begin(), spectral_.end());
    const HashSet<std::string> squares = find_squared_divisors(index);
    selection_.exact.insert(squares.begin(), squares.end());
  }

  Selection run() && {
    for (const Node* node : all_nodes(index_->model().graph)) {
      // Where integers spread everywhere, such an operator's constants are quantized like those of any other.
      const bool is_plain_operator =
          has(*node, Trait::other_weights | Trait::looks_up) && target_->spread == Spread::everywhere;
      const auto layout = is_plain_operator ? std::nullopt : weight_layout(*index_, *node);
      if (layout && !layout->activation && index_->constant(node->input(0))->size() < smallest_table) continue;
      if (Reason reason = layout ? why_float(*node, *layout) : why_not_weighted(*node)) {
        selection_.float_nodes.push_back({.name = node->name, .reason = std::move(*reason)});
      } else if (layout) {
        selection_.nodes.push_back({node, *layout, needs_of(*node, *layout), rules_->format_of(*node)});
        const auto own = rules_->overrides.find(node->name);
        if (own != rules_->overrides.end() && !own->second.reason.empty())
          selection_.float_nodes.push_back({.name = node->name, .reason = own->second.reason});
      }
    }
    return std::move(selection_);
  }

 private:
  [[nodiscard]] Needs needs_of(const Node& node, const WeightLayout& layout) const {
    const auto found = target_->weighted.find(node.op_type);
    const bool has_kernel = found != target_->weighted.end() && (layout.is_plain || target_->any_layout);
    if (!rules_->format_of(node)->activation || !has_kernel || index_->constant(node.input(*layout.activation)))
      return Needs::no_integer_kernel;
    return found->second;
  }

  [[nodiscard]] Reason why_not_weighted(const Node& node) const {
    const Role role = role_of(node);
    if (role == Role::weighted || role == Role::recurrent) {
      // A MatMul of two activations has no weight, so it is not reported as a float node.
      if (index_->producer(node.input(1), "DequantizeLinear") || has(node, Trait::matmul)) return std::nullopt;
      return "its weight is not a constant";
    }
    const auto is_matrix = [&](const std::string& name) {
      const Tensor* constant = index_->float_constant(name);
      return constant && constant->rank() > 1 && constant->size() >= smallest_table;
    };
    const bool multiplies = may_have_other_weights(node);
    if (multiplies && std::ranges::any_of(node.inputs, is_matrix))
      return fmt::format("{} has no quantized form", node.op_type);
    return std::nullopt;
  }

  Reason why_unusable(const Node& node, const std::string& name, bool is_table) {
    const Tensor& weight = *index_->constant(name);
    if (weight.type() != ElementType::float32) return fmt::format("its weight is {}", name_of(weight.type()));
    const Extent extent = find_extent(weight.values<float>());
    if (holds_mask(extent.low, extent.high) && is_table) return "its table holds a mask";
    if (extent.non_finite == 0) return std::nullopt;
    std::string cause = fmt::format("its weight '{}' holds NaN or infinity", name);
    if (!rules_->keep_going && !is_table) {
      fail("node '{}' cannot be quantized: {}.\nLeave it in float with --keep-going or --exclude-nodes.", node.name,
           cause);
    }
    selection_.warnings.push_back(fmt::format("Node '{}' stays float: {}.", node.name, cause));
    return cause;
  }

  Reason why_float(const Node& node, const WeightLayout& layout) {
    if (Reason refusal = rules_->filter.refusal(node)) return refusal;
    const NodeFormat* format = rules_->format_of(node);
    if (!format) return rules_->overrides.at(node.name).reason;
    for (const std::size_t weight : layout.weights()) {
      if (Reason cause = why_unusable(node, node.input(weight), !layout.activation)) return cause;
    }
    if (role_of(node) == Role::weighted && spectral_.contains(node.output(0))) return std::string(spectrum_reason);
    if (selection_.exact.contains(node.output(0))) return "it computes sizes or positions";
    const bool is_filter_in_blocks = format->block_size > 0 && !has(node, Trait::matmul);
    if (!target_->restores_weights && (role_of(node) != Role::weighted || is_filter_in_blocks)) {
      return fmt::format("{} has no such {}", target_->name, node.op_type);
    }
    if (!target_->restores_weights && format->block_size > 0 &&
        fitting_block_size(*index_, node, layout, *format, *target_) == 0)
      return fmt::format("{} takes only whole blocks, and no size that it has divides this weight", target_->name);
    if (rules_->early_stop && ++qualified_ > *rules_->early_stop) {
      if (!selection_.first_past_early_stop) selection_.first_past_early_stop = &node;
      return "after --early-stop";
    }

    if (format->activation && findings_->idle_nodes.contains(node.name)) return "its branch never ran on the samples";
    if (needs_of(node, layout) == Needs::no_integer_kernel) return std::nullopt;
    const auto unfit = findings_->unfit.find(node.input(*layout.activation));
    if (unfit == findings_->unfit.end()) return std::nullopt;
    return fmt::format("its input '{}' {}", unfit->first, unfit->second);
  }

  const GraphIndex* index_;
  const TargetTraits* target_;
  const PlacementRules* rules_;
  const Findings* findings_;
  Selection selection_;
  HashSet<std::string> spectral_;
  std::size_t qualified_ = 0;
};

}  // namespace

Selection select_nodes(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules,
                       const Findings& findings) {
  return Selector(index, target, rules, findings).run();
}

std::size_t fitting_block_size(const GraphIndex& index, const Node& node, const WeightLayout& layout,
                               const NodeFormat& format, const TargetTraits& target) {
  // A folded weight needs no DequantizeLinear.
  const bool is_folded = target.folds_weights && !has(node, Trait::matmul) && traits(format.weight.type).bits >= 8;
  if (!target.blocks_divide_axis || is_folded) return format.block_size;
  const Tensor& weight = *index.constant(node.input(layout.weight));
  std::size_t fitting = 0;
  for (const std::size_t size : target.block_sizes) {
    const bool divides = weight.rank() > 1 && static_cast<std::size_t>(weight.shape()[layout.inner_axis]) % size == 0;
    if (size <= format.block_size && divides) fitting = size;
  }
  return fitting;
}

bool has_plain_values(const Tensor& constant) {
  const Extent extent = find_extent(constant.values<float>());
  // The upper bound is raised to 0, so that a lone, hugely negative constant also counts as a mask.
  return extent.non_finite == 0 && constant.size() > 0 && !holds_mask(extent.low, std::max(extent.high, 0.0F));
}

}  // namespace onnxquant
