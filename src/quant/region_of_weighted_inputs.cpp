
#include "quant/integer_region.h"
#include "support/hash_map.h"

namespace onnxquant {

IntegerRegion region_of_weighted_inputs(const GraphIndex& index, const Choice& choice, const PlacementRules& rules) {
  IntegerRegion region;
  HashMap<const Node*, std::size_t> residuals;
  for (const auto& [node, layout, needs] : choice.chosen) {
    if (needs == Needs::nothing_helps) continue;
    region.members.push_back({.node = node, .inputs = {*layout.activation}});

    const Node* sum =
        node->is("Conv") && is_integer(rules.activation->type) ? index.sole_consumer(node->output(0)) : nullptr;
    if (!sum || !sum->is("Add") || rules.filter.exclusion(*sum) || residuals.contains(sum)) continue;
    const std::size_t other = sum->input(0) == node->output(0) ? 1 : 0;
    if (index.constant(sum->input(other)) || !is_fit(sum->input(other), choice, rules)) continue;
    residuals[sum] = other;
    region.members.push_back({.node = sum, .inputs = {other}});
  }
  return region;
}

}  // namespace onnxquant
