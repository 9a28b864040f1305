#include "quant/place_mixed.h"

#include <algorithm>

namespace onnxquant {

Placement place_mixed(const GraphIndex& index, const TargetTraits& target, const PlacementRules& rules,
                      const Treatments& treatments, Log& log) {
  Placement mixed;
  std::map<std::string, std::string> reasons;
  for (const Treatment treatment : {Treatment::usual, Treatment::wide, Treatment::weights}) {
    PlacementRules own = rules;
    auto& chosen = own.filter.tuned_nodes.emplace();
    for (const auto& [node, given] : treatments) {
      if (given == treatment) chosen.insert(node);
    }
    if (chosen.empty() && treatment != Treatment::usual) continue;
    if (treatment == Treatment::wide)
      own.activation = make_format(is_signed(rules.activation->type) ? ElementType::int16 : ElementType::uint16,
                                   rules.activation->symmetric);
    if (treatment == Treatment::weights) own.activation.reset();
    Placement part = place(index, target, own, log);
    std::ranges::move(part.quantizers, std::back_inserter(mixed.quantizers));
    std::ranges::move(part.integer_biases, std::back_inserter(mixed.integer_biases));
    if (treatment == Treatment::usual) mixed.float_nodes = part.float_nodes;
    std::erase_if(mixed.float_nodes, [&](const FloatNode& node) {
      return std::ranges::count(part.float_nodes, node.name, &FloatNode::name) == 0;
    });
  }
  return mixed;
}

}  // namespace onnxquant
