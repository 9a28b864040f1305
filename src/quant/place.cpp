#include "quant/place.h"

#include <algorithm>
#include <tuple>

#include "quant/choose_nodes.h"
#include "quant/integer_region.h"
#include "quant/share_scales.h"

namespace onnxquant {
namespace {

// Along a shorter axis, the scales of blocks would outweigh the codes.
constexpr std::int64_t shortest_blocked_filter = 16;

// All but its sites.
Quantizer weight_quantizer(const GraphIndex& index, const Chosen& chosen, const TargetTraits& target,
                           const PlacementRules& rules) {
  const auto& [node, layout, needs] = chosen;
  const Tensor& weight = *index.constant(node->input(layout.weight));
  const bool is_table = role_of(*node) != Role::weighted;
  Quantizer quantizer{.format = is_table ? rules.table : rules.weight,
                      .reason = layout.activation ? reason_of_weight : "embedding table"};

  if (target.unsigned_per_tensor.contains(node->op_type)) {
    quantizer.format =
        make_format(traits(rules.weight.type).bits > 8 ? ElementType::uint16 : ElementType::uint8, /*symmetric=*/false);
    return quantizer;
  }
  const bool is_product = node->is("MatMul") || node->is("Gemm");
  if (rules.block_size > 0 && weight.rank() == 1) return {.format = rules.table, .reason = quantizer.reason};
  if (rules.block_size > 0 && !is_table &&
      (is_product || weight.shape()[layout.inner_axis] >= shortest_blocked_filter)) {
    quantizer.axis = layout.inner_axis;
    quantizer.block_size = rules.block_size;
  } else if (rules.per_channel || rules.block_size > 0) {
    // Stems and depthwise filters are small, and 4 bits would ruin them.
    if (rules.block_size > 0) quantizer.format = rules.table;
    // A kernel needs one scale for each of its outputs. With groups no axis of a ConvTranspose has them, and only a
    // matrix on the right has a kernel that takes them.
    const bool is_grouped = node->is("ConvTranspose") && node->integer("group", 1) > 1;
    if ((!is_grouped && layout.is_plain) || needs == Needs::nothing_helps) quantizer.axis = layout.channel_axis;
    // Runtimes refuse zero points that differ between channels.
    Format& format = quantizer.format;
    if (quantizer.axis && !format.symmetric) format = {format.type, format.low + 1, format.high, /*symmetric=*/true};
  }
  return quantizer;
}

// Nodes that read one weight in one way share its quantizer, so that it is stored once.
void place_weights(const GraphIndex& index, const Choice& choice, const TargetTraits& target,
                   const PlacementRules& rules, Placement& placement) {
  std::map<std::tuple<std::string, ElementType, std::int32_t, std::optional<std::size_t>, std::size_t>, std::size_t>
      positions;
  for (const Chosen& chosen : choice.chosen) {
    const Quantizer quantizer = weight_quantizer(index, chosen, target, rules);
    for (const std::size_t input : chosen.layout.weights()) {
      const std::string& weight = chosen.node->input(input);
      const auto [position, is_new] = positions.try_emplace(
          {weight, quantizer.format.type, quantizer.format.high, quantizer.axis, quantizer.block_size},
          placement.quantizers.size());
      if (is_new) placement.quantizers.push_back(quantizer);
      placement.quantizers[position->second].sites.push_back(
          {.tensor = weight, .node = chosen.node->name, .input = input});
    }
  }
}

void place_biases(const GraphIndex& index, const TargetTraits& target, Placement& placement) {
  const SiteMap sites(placement);
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto weight = target.integer_biases.contains(node->op_type) ? sites.at_input(*node, 1) : std::nullopt;
    if (weight && takes_integer_bias(index, *node, placement.quantizers[*weight].axis) &&
        has_plain_values(*index.constant(node->input(2)))) {
      placement.integer_biases.push_back(node->name);
    }
  }
}

// The outputs that carry the error of quantization anyway. Sizes, and what an excluded node writes, stay float.
void place_outputs(const GraphIndex& index, const Choice& choice, const PlacementRules& rules, Placement& placement) {
  const SiteMap sites(placement);
  for (const ValueInfo& output : index.model().graph.outputs) {
    const Node* producer = index.producer(output.name);
    if (!producer || output.type.element != ElementType::float32 || sites.at_producer(output.name) ||
        producer->is("DequantizeLinear"))
      continue;
    const bool stays_float = std::ranges::count(choice.float_nodes, producer->name, &FloatNode::name) > 0 ||
                             rules.filter.exclusion(*producer);
    if (stays_float || !is_fit(output.name, choice, rules)) continue;
    placement.quantizers.push_back({.format = *rules.activation,
                                    .sites = {{.tensor = output.name}},
                                    .reason = "output of the model",
                                    .observed = {output.name}});
  }
}

IntegerRegion find_region(const GraphIndex& index, const Choice& choice, const TargetTraits& target,
                          const PlacementRules& rules) {
  // No runtime has float8 kernels for anything but products.
  switch (is_floating(rules.activation->type) ? Spread::weighted_inputs : target.spread) {
    case Spread::weighted_inputs:
      return region_of_weighted_inputs(index, choice, rules);
    case Spread::between_weighted:
      return region_between_weighted(index, choice, target, rules);
    case Spread::everywhere:
      break;
  }
  return region_everywhere(index, choice, rules);
}

}  // namespace

Placement place(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules, Log& log) {
  const Choice choice = choose_nodes(index, target, rules, log);
  Placement placement{.float_nodes = choice.float_nodes};
  if (rules.activation) {
    placement.quantizers = share_scales(index, find_region(index, choice, target, rules), *rules.activation, target);
    if (rules.integer_io && !choice.chosen.empty()) place_outputs(index, choice, rules, placement);
  }
  place_weights(index, choice, target, rules, placement);
  if (rules.activation && is_integer(rules.activation->type)) place_biases(index, target, placement);
  return placement;
}

}  // namespace onnxquant
