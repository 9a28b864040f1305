#include "quant/place.h"

#include <tuple>

#include "ops/roles.h"
#include "quant/integer_region.h"
#include "quant/share_scales.h"
#include "support/error.h"
#include "tensor/convert.h"

namespace onnxquant {
namespace {

// Smaller tables save no space worth their error.
constexpr std::size_t smallest_table = 1024;

struct Chosen {
  const Node* node;
  WeightLayout layout;
  Needs needs;
};

std::optional<std::string> why_not_weighted(const GraphIndex& index, const Node& node) {
  if (role_of(node) == Role::recurrent) return "recurrent weights are not quantized";
  if (role_of(node) != Role::weighted) return std::nullopt;
  if (index.producer(node.input(1), "DequantizeLinear")) return std::nullopt;
  // A product of two activations has no weight to speak of.
  if (node.is("MatMul") || node.is("Gemm")) return std::nullopt;
  return "its weight is not a constant";
}

std::optional<std::string> why_float(const GraphIndex& index, const Node& node, const WeightLayout& layout,
                                     const PlacementRules& rules, Log& log) {
  if (auto refusal = rules.filter.refusal(node)) return refusal;
  const Tensor& weight = *index.constant(node.input(layout.weight));
  if (weight.type() != ElementType::float32) return fmt::format("its weight is {}", name_of(weight.type()));
  if (!all_finite(weight)) {
    const std::string cause = fmt::format("its weight '{}' holds NaN or infinity", node.input(layout.weight));
    if (!rules.keep_going && layout.activation) {
      fail("node '{}' cannot be quantized: {}.\nLeave it in float with --keep-going or --exclude-nodes.", node.name,
           cause);
    }
    log.warn("Node '{}' stays float: {}.", node.name, cause);
    return cause;
  }
  return std::nullopt;
}

std::vector<Chosen> choose_nodes(const GraphIndex& index, const Target& target, const PlacementRules& rules,
                                 std::vector<FloatNode>& float_nodes, Log& log) {
  std::vector<Chosen> chosen;
  std::size_t qualified = 0;
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto layout = weight_layout(index, *node);
    if (layout && !layout->activation && index.constant(node->input(0))->size() < smallest_table) continue;

    auto reason = layout ? why_float(index, *node, *layout, rules, log) : why_not_weighted(index, *node);
    if (layout && !reason && rules.early_stop && ++qualified > *rules.early_stop) reason = "after --early-stop";
    if (layout && !reason && layout->activation) {
      const auto unfit = rules.unfit.find(node->input(*layout->activation));
      if (unfit != rules.unfit.end()) reason = fmt::format("its input '{}' {}", unfit->first, unfit->second);
    }
    if (reason) {
      float_nodes.push_back({.name = node->name, .reason = std::move(*reason)});
    } else if (layout) {
      chosen.push_back({node, *layout, layout->is_plain ? target.weighted.at(node->op_type) : Needs::nothing_helps});
    }
  }
  return chosen;
}

// Nodes that read one weight along one axis share its quantizer, so that it is stored once.
void place_weights(std::span<const Chosen> chosen, const PlacementRules& rules, Placement& placement) {
  std::map<std::pair<std::string, std::optional<std::size_t>>, std::size_t> positions;
  for (const auto& [node, layout, needs] : chosen) {
    const auto axis = rules.per_channel ? layout.channel_axis : std::nullopt;
    const std::string& weight = node->input(layout.weight);
    const auto [position, is_new] = positions.try_emplace({weight, axis}, placement.quantizers.size());
    if (is_new) {
      Format format = rules.weight;
      // Runtimes refuse zero points that differ between channels.
      if (axis && !format.symmetric) format = {format.type, format.low + 1, format.high, /*symmetric=*/true};
      placement.quantizers.push_back(
          {.format = format, .axis = axis, .reason = layout.activation ? "weight" : "embedding table"});
    }
    placement.quantizers[position->second].sites.push_back(
        {.tensor = weight, .node = node->name, .input = layout.weight});
  }
}

}  // namespace

Placement place(const GraphIndex& index, const Target& target, const PlacementRules& rules, Log& log) {
  Placement placement;
  const std::vector<Chosen> chosen = choose_nodes(index, target, rules, placement.float_nodes, log);

  std::unordered_map<const Node*, Needs> weighted;
  for (const auto& [node, layout, needs] : chosen) {
    if (needs != Needs::nothing_helps) weighted[node] = needs;
    if (layout.bias && all_finite(*index.constant(node->input(*layout.bias))))
      placement.integer_biases.push_back(node->name);
  }
  placement.quantizers = share_scales(index, find_integer_region(index, target, rules, weighted), rules.activation);
  place_weights(chosen, rules, placement);
  return placement;
}

}  // namespace onnxquant
