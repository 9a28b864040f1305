#include "quant/placement/place.h"

#include <tuple>

#include "model/ops/matrices.h"
#include "model/ops/operators.h"
#include "quant/formats/block_weight.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/formats/weight_pairs.h"
#include "quant/placement/integer_region.h"
#include "quant/placement/unranged.h"

namespace onnxquant {
namespace {

// Filters with a shorter inner axis are not quantized in blocks, because the scales would outweigh the weights.
constexpr std::int64_t shortest_blocked_filter = 16;

// Whether a scale for each row of a table would be clearly finer than one for each column. That is so where a few
// tokens have far longer vectors than the rest.
bool has_uneven_rows(const Node& lookup, const Tensor& table) {
  constexpr std::int64_t narrowest = 16;
  if (table.rank() != 2 || lookup.integer("axis", 0) != 0 || table.shape()[1] < narrowest) return false;
  const auto median_peak = [&](std::size_t axis) {
    std::vector<float> peaks;
    for (const Range range : value_ranges(table, axis)) peaks.push_back(std::max(-range.low, range.high));
    const auto middle = peaks.begin() + (std::ssize(peaks) / 2);
    std::ranges::nth_element(peaks, middle);
    return *middle;
  };
  return 2 * median_peak(0) < median_peak(1);
}

// No method rounds a table better than to the nearest, so its blocks are short.
Quantizer table_in_blocks(const NodeFormat& wanted, std::size_t width) {
  constexpr std::size_t longest_block = 64;
  const BlockFormat blocks{wanted.weight.type, std::min(wanted.block_size, longest_block)};
  // ONNX Runtime 1.26 and earlier misread a table whose rows of zero points end in half a byte.
  const bool symmetric = wanted.weight.symmetric || blocks.blocks(width) % 2 != 0;
  return {.format = make_format(blocks.type, symmetric),
          .axis = 1,
          .block_size = blocks.block_size,
          .reason = "embedding table",
          .is_weight = true};
}

// Returns the quantizer for a node's weight. The caller adds the sites.
Quantizer weight_quantizer(const GraphIndex& index, const SelectedNode& selected, const TargetTraits& target) {
  const auto& [node, layout, needs, wanted] = selected;
  const Tensor& weight = *index.constant(node->input(layout.weight));
  const bool is_table = role_of(*node) != Role::weighted;
  // The runtime may still run a MatMul in integers, where a reduced range keeps its sums from saturating.
  const bool is_only_stored = needs == Needs::no_integer_kernel && !has(*node, Trait::matmul) && !wanted->scales_rows;
  const Format own = is_only_stored ? wanted->with_float_activations().weight : wanted->weight;
  Quantizer quantizer{.format = is_table ? wanted->table : own,
                      .reason = layout.activation ? "weight" : "embedding table",
                      .is_weight = true};

  if (const unsigned bits = traits(wanted->weight.type).bits;
      bits >= 8 && target.unsigned_per_tensor.contains(node->op_type)) {
    quantizer.format = make_format(bits > 8 ? ElementType::uint16 : ElementType::uint8,
                                   bits > 8 && target.symmetric_wide_operands.contains(node->op_type));
    return quantizer;
  }

  const bool is_dilated = std::ranges::any_of(node->integers("dilations"), [](std::int64_t step) { return step > 1; });
  if (target.narrows_dilated_filters && is_dilated && traits(quantizer.format.type).bits > 8)
    quantizer.format = make_format(ElementType::int8, /*symmetric=*/true);

  if (wanted->blocks_tables && is_row_lookup(*node, weight) && weight.shape()[1] >= shortest_blocked_filter)
    return table_in_blocks(*wanted, static_cast<std::size_t>(weight.shape()[1]));
  if (wanted->block_size > 0 && weight.rank() == 1)
    return {.format = wanted->table, .reason = quantizer.reason, .is_weight = true};
  const bool suits_blocks = wanted->block_size > 0 && !is_table &&
                            (has(*node, Trait::matmul) || weight.shape()[layout.inner_axis] >= shortest_blocked_filter);
  if (const std::size_t size = suits_blocks ? fitting_block_size(index, *node, layout, *wanted, target) : 0; size > 0) {
    quantizer.axis = layout.inner_axis;
    quantizer.block_size = size;
  } else if (wanted->per_channel || wanted->block_size > 0) {
    // First layers and depthwise filters are small, and 4 bits would ruin them. They get the format of tables, and
    // so does a weight that no block size fits.
    if (wanted->block_size > 0) quantizer.format = wanted->table;
    // A kernel needs one scale for each output channel. A grouped ConvTranspose has no such axis, and a MatMul's kernel
    // takes per-channel scales only if the weight is a matrix on the right.
    const bool is_grouped = has(*node, Trait::transposed_convolution) && node->integer("group", 1) > 1;
    if ((!is_grouped && layout.is_plain) || needs == Needs::no_integer_kernel) quantizer.axis = layout.channel_axis;
    if (has(*node, Trait::looks_up) && has_uneven_rows(*node, weight)) quantizer.axis = 0;
    // Runtimes refuse zero points that differ between channels.
    Format& format = quantizer.format;
    if (quantizer.axis && !format.symmetric) format = {format.type, format.low + 1, format.high, /*symmetric=*/true};
  }
  const bool is_reduced = quantizer.format == make_format(ElementType::int8, /*symmetric=*/true, /*reduced=*/true);
  if (wanted->limits_pairs && is_reduced && !is_table && layout.is_plain && quantizer.block_size == 0)
    quantizer.paired_axis = paired_axis(*node, weight);
  if (quantizer.paired_axis) quantizer.format = make_format(ElementType::int8, /*symmetric=*/true);
  return quantizer;
}

// A tied table and its output layer get the same quantized values, so that `store_once` keeps one copy. Gather takes
// only integers of 8 bits or more. Returns the quantizer of each of their nodes.
HashMap<const Node*, Quantizer> tied_quantizers(const GraphIndex& index, const Selection& selection,
                                                const TargetTraits& target) {
  const auto tied = target.restores_weights ? find_tied_weights(index) : HashMap<std::string, std::string>{};
  HashMap<const Node*, Quantizer> quantizers;
  for (const SelectedNode& layer : selection.nodes) {
    const auto table = has(*layer.node, Trait::matmul) ? tied.find(layer.node->input(1)) : tied.end();
    if (table == tied.end() || !is_integer(layer.format->weight.type)) continue;
    Quantizer shared = weight_quantizer(index, layer, target);
    if (!can_be_folded(shared) || shared.block_size > 0)
      shared = {.format = make_format(ElementType::uint8, /*symmetric=*/true),
                .axis = layer.layout.channel_axis,
                .reason = "weight",
                .is_weight = true};
    shared.is_tied = true;
    for (const SelectedNode& lookup : selection.nodes) {
      if (lookup.layout.activation || lookup.node->input(0) != table->second || lookup.node->integer("axis", 0) != 0)
        continue;
      quantizers[layer.node] = shared;
      Quantizer& rows = quantizers[lookup.node] = shared;
      rows.reason = "embedding table";
      if (rows.axis) rows.axis = 0;
      if (rows.paired_axis) rows.paired_axis = 1;
    }
  }
  return quantizers;
}

// Nodes that read one weight in one way share its quantizer, so that it is stored once.
void place_weights(const GraphIndex& index, const Selection& selection, const TargetTraits& target,
                   Placement& placement) {
  using Axis = std::optional<std::size_t>;
  std::map<std::tuple<std::string, ElementType, std::int32_t, Axis, std::size_t, Axis>, std::size_t> positions;
  const HashMap<const Node*, Quantizer> tied = tied_quantizers(index, selection, target);
  for (const SelectedNode& selected : selection.nodes) {
    const Quantizer quantizer =
        tied.contains(selected.node) ? tied.at(selected.node) : weight_quantizer(index, selected, target);
    // A DequantizeLinear that no kernel absorbs would run for each sample.
    const bool folds = selected.format->folds_weights || has(*selected.node, Trait::other_weights) ||
                       (target.folds_weights && !has(*selected.node, Trait::matmul)) ||
                       (quantizer.is_tied && selected.format->block_size > 0);
    const bool has_block_kernel = quantizer.block_size > 0 && has(*selected.node, Trait::matmul);
    if (selected.format->scales_rows) {
      placement.row_scaled.push_back(selected.node->name);
    } else if (folds && !has_block_kernel && selected.needs == Needs::no_integer_kernel && selected.layout.activation &&
               can_be_folded(quantizer)) {
      placement.folded_weights.push_back(selected.node->name);
    }
    for (const std::size_t input : selected.layout.weights()) {
      const std::string& weight = selected.node->input(input);
      const auto [position, is_new] =
          positions.try_emplace({weight, quantizer.format.type, quantizer.format.high, quantizer.axis,
                                 quantizer.block_size, quantizer.paired_axis},
                                placement.quantizers.size());
      if (is_new) placement.quantizers.push_back(quantizer);
      placement.quantizers[position->second].sites.push_back(
          {.tensor = weight, .node = selected.node->name, .input = input});
    }
  }
}

void place_biases(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules,
                  Placement& placement) {
  const SiteMap sites(placement);
  for (const Node* node : all_nodes(index.model().graph)) {
    const NodeFormat* format = rules.format_of(*node);
    if (!format || !format->activation || !is_integer(format->activation->type)) continue;
    const auto weight = target.integer_biases.contains(node->op_type) ? sites.at_input(*node, 1) : std::nullopt;
    if (weight && takes_integer_bias(index, *node, placement.quantizers[*weight].axis) &&
        has_plain_values(*index.constant(node->input(2)))) {
      placement.integer_biases.push_back(node->name);
    }
  }
}

// Quantizes the graph outputs that carry quantization error anyway. Sizes, and excluded nodes' outputs, stay float.
void place_outputs(const RegionScope& scope, Placement& placement) {
  const GraphIndex& index = *scope.index;
  const SiteMap sites(placement);
  for (const ValueInfo& output : index.model().graph.outputs) {
    const Node* producer = index.producer(output.name);
    if (!producer || output.type.element != ElementType::float32 || sites.at_producer(output.name) ||
        producer->is("DequantizeLinear"))
      continue;
    const bool stays_float = std::ranges::count(scope.selection->float_nodes, producer->name, &FloatNode::name) > 0 ||
                             scope.excludes(*producer);
    if (stays_float || !scope.is_fit(output.name)) continue;
    placement.quantizers.push_back({.format = scope.activation,
                                    .sites = {{.tensor = output.name}},
                                    .reason = "graph output",
                                    .observed = {output.name}});
  }
}

// A constant that is no weight, such as a norm's scale, has the activations' format unless the target refuses that.
void centre_wide_operands(const GraphIndex& index, const TargetTraits& target, Placement& placement) {
  for (Quantizer& quantizer : placement.quantizers) {
    const auto must_be_symmetric = [&](const Site& site) {
      return site.input == 1 && index.constant(site.tensor) &&
             target.symmetric_wide_operands.contains(index.node_named(site.node)->op_type);
    };
    if (traits(quantizer.format.type).bits == 16 && std::ranges::any_of(quantizer.sites, must_be_symmetric))
      quantizer.format = make_format(quantizer.format.type, /*symmetric=*/true);
  }
}

IntegerRegion find_region(const RegionScope& scope) {
  // No runtime has float8 kernels for anything but the weighted operators.
  switch (is_floating(scope.activation.type) ? Spread::weighted_inputs : scope.target->spread) {
    case Spread::weighted_inputs:
      return region_of_weighted_inputs(scope);
    case Spread::between_weighted:
      return region_between_weighted(scope);
    case Spread::everywhere:
      break;
  }
  return region_everywhere(scope);
}

std::vector<Format> activation_formats(const PlacementRules& rules) {
  std::vector<Format> formats;
  const auto add = [&](const NodeFormat& node) {
    if (node.activation && std::ranges::count(formats, *node.activation) == 0) formats.push_back(*node.activation);
  };
  add(rules.format);
  for (const auto& [name, own] : rules.overrides) {
    if (own.format) add(*own.format);
  }
  return formats;
}

}  // namespace

Placement place(const GraphIndex& index, const TargetTraits& target, const PlacementRules& given,
                const Findings& findings) {
  const PlacementRules rules =
      sparing_unranged_nodes(index, target, sparing_idle_nodes(index, target, findings, given));
  const Selection selection = select_nodes(index, target, rules, findings);
  Placement placement{.float_nodes = selection.float_nodes, .warnings = selection.warnings};
  for (const Format& activation : activation_formats(rules)) {
    const RegionScope scope{&index, &target, &rules, &findings, &selection, activation};
    std::ranges::move(share_scales(index, find_region(scope), activation, target),
                      std::back_inserter(placement.quantizers));
    if (rules.integer_io && !selection.nodes.empty()) place_outputs(scope, placement);
  }
  centre_wide_operands(index, target, placement);
  place_weights(index, selection, target, placement);
  place_biases(index, target, rules, placement);
  return placement;
}

}  // namespace onnxquant
