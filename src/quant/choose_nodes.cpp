#include "quant/choose_nodes.h"

#include <algorithm>

#include "ops/lineage.h"
#include "ops/readers.h"
#include "statistics/kernels.h"
#include "support/error.h"
#include "support/hash_map.h"

namespace onnxquant {
namespace {

// Smaller tables save no space worth their error.
constexpr std::size_t smallest_table = 1024;

using Reason = std::optional<std::string>;

class Chooser {
 public:
  Chooser(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, Log& log)
      : index_(&index),
        target_(&target),
        rules_(&rules),
        log_(&log),
        choice_{.exact = find_exact_tensors(index), .masked = find_masked_tensors(index, weakest_mask)} {
    const bool has_bytes = rules.activation && traits(rules.activation->type).bits == 8;
    if (has_bytes && target.spread != Spread::everywhere) spectral_ = find_spectral_tensors(index);
  }

  Choice run() && {
    for (const Node* node : all_nodes(index_->model().graph)) {
      const auto layout = weight_layout(*index_, *node);
      if (layout && !layout->activation && index_->constant(node->input(0))->size() < smallest_table) continue;
      if (Reason reason = layout ? why_float(*node, *layout) : why_not_weighted(*node)) {
        choice_.float_nodes.push_back({.name = node->name, .reason = std::move(*reason)});
      } else if (layout) {
        choice_.chosen.push_back({.node = node, .layout = *layout, .needs = needs_of(*node, *layout)});
      }
    }
    return std::move(choice_);
  }

 private:
  [[nodiscard]] Needs needs_of(const Node& node, const WeightLayout& layout) const {
    const auto found = target_->weighted.find(node.op_type);
    const bool has_kernel = found != target_->weighted.end() && (layout.is_plain || target_->any_layout);
    if (!rules_->activation || !has_kernel || index_->constant(node.input(*layout.activation)))
      return Needs::nothing_helps;
    return found->second;
  }

  [[nodiscard]] Reason why_not_weighted(const Node& node) const {
    const Role role = role_of(node);
    if (role == Role::weighted || role == Role::recurrent) {
      // A product of two activations has no weight to speak of.
      if (index_->producer(node.input(1), "DequantizeLinear") || node.is("MatMul") || node.is("Gemm"))
        return std::nullopt;
      return "its weight is not a constant";
    }
    const auto is_matrix = [&](const std::string& name) {
      const Tensor* constant = index_->float_constant(name);
      return constant && constant->rank() > 1 && constant->size() >= smallest_table;
    };
    const bool multiplies = !node.is_standard() || node.is("Einsum") || node.is("DeformConv");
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
    log_->warn("Node '{}' stays float: {}.", node.name, cause);
    return cause;
  }

  Reason why_float(const Node& node, const WeightLayout& layout) {
    if (Reason refusal = rules_->filter.refusal(node)) return refusal;
    for (const std::size_t weight : layout.weights()) {
      if (Reason cause = why_unusable(node, node.input(weight), !layout.activation)) return cause;
    }
    if (choice_.exact.contains(node.output(0))) return "it computes sizes or positions";
    if (role_of(node) == Role::weighted && spectral_.contains(node.output(0)))
      return "it computes a spectrum whose logarithm is taken";
    const bool is_filter_in_blocks = rules_->block_size > 0 && !node.is("MatMul") && !node.is("Gemm");
    if (!target_->restores_weights && (role_of(node) != Role::weighted || is_filter_in_blocks)) {
      return fmt::format("{} has no such {}", target_->name, node.op_type);
    }
    if (rules_->early_stop && ++qualified_ > *rules_->early_stop) return reason_of_early_stop;

    const Findings& findings = rules_->findings;
    if (findings.idle_nodes.contains(node.name)) return reason_of_idleness;
    if (needs_of(node, layout) == Needs::nothing_helps) return std::nullopt;
    const auto unfit = findings.unfit.find(node.input(*layout.activation));
    if (unfit == findings.unfit.end()) return std::nullopt;
    return fmt::format("its input '{}' {}", unfit->first, unfit->second);
  }

  const GraphIndex* index_;
  const TargetTraits* target_;
  const PlacementRules* rules_;
  Log* log_;
  Choice choice_;
  HashSet<std::string> spectral_;
  std::size_t qualified_ = 0;
};

}  // namespace

Choice choose_nodes(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, Log& log) {
  return Chooser(index, target, rules, log).run();
}

bool has_plain_values(const Tensor& constant) {
  const Extent extent = find_extent(constant.values<float>());
  // A lone constant is a mask by its size alone.
  return extent.non_finite == 0 && constant.size() > 0 && !holds_mask(extent.low, std::max(extent.high, 0.0F));
}

}  // namespace onnxquant
