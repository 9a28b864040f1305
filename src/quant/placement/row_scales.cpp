#include "quant/placement/row_scales.h"

#include "model/ops/filters.h"
#include "model/ops/neighbours.h"

namespace onnxquant {
namespace {

// A norm has given all rows the same size already.
bool follows_row_norm(const GraphIndex& index, const Node& node) {
  const Node* producer = source_of_values(index, node.input(0));
  return producer && has(*producer, Trait::scales_last_axis);
}

}  // namespace

bool multiplies_rows(const Node& node, const Shape& weight) {
  // Each tap takes a copy of the input.
  constexpr std::int64_t most_taps = 8;
  if (!node.is("Conv")) return (node.is("MatMul") || node.is("Gemm")) && weight.size() == 2;
  return weight.size() == 3 && weight[2] <= most_taps && node.integer("group", 1) == 1 &&
         !node.text("auto_pad", "").starts_with("SAME");
}

std::vector<const Node*> layers_for_row_scales(const GraphIndex& index, const Placement& placement,
                                               const PlacementRules& rules, bool is_dynamic) {
  // In a smaller layer, the passes over its input and its output would cost what the integer kernel saves.
  constexpr std::size_t narrowest = 128;
  const NodeFormat& format = rules.format;
  if (!has_bytes(format.weight) || format.block_size > 0 || rules.integer_io ||
      (format.activation ? !has_bytes(*format.activation) : !is_dynamic))
    return {};
  const SiteMap sites(placement);
  std::vector<const Node*> layers;
  for (const Node* node : all_nodes(index.model().graph)) {
    const auto filters = sites.at_input(*node, 1) ? filters_of(index, *node) : std::nullopt;
    if (!filters || rules.overrides.contains(node->name) || !multiplies_rows(*node, filters->weight->shape()) ||
        std::min(filters->outputs, filters->inputs * filters->taps) < narrowest || follows_row_norm(index, *node))
      continue;
    // An input that its producer writes as integers has lost its small rows already.
    if (is_dynamic ? has(*node, Trait::matmul) : sites.at_input(*node, 0).has_value()) layers.push_back(node);
  }
  return layers;
}

}  // namespace onnxquant
