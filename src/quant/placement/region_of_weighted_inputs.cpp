#include "model/ops/operators.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {

IntegerRegion region_of_weighted_inputs(const RegionScope& scope) {
  IntegerRegion region;
  HashSet<const Node*> residual_sums;
  for (const SelectedNode& selected : scope.selection->nodes) {
    if (!scope.runs_in_integers(selected)) continue;
    const Node& node = *selected.node;
    region.members.push_back({.node = &node, .inputs = {*selected.layout.activation}});

    if (!has(node, Trait::convolution) || !is_integer(scope.activation.type)) continue;
    const Node* sum = scope.index->sole_consumer(node.output(0));
    if (!sum || !has(*sum, Trait::adds) || scope.excludes(*sum) || residual_sums.contains(sum)) continue;
    const std::size_t other = sum->input(0) == node.output(0) ? 1 : 0;
    if (scope.index->constant(sum->input(other)) || !scope.is_fit(sum->input(other))) continue;
    residual_sums.insert(sum);
    region.members.push_back({.node = sum, .inputs = {other}});
  }
  return region;
}

}  // namespace onnxquant
