#include <algorithm>

#include "quant/integer_region.h"
#include "shapes/element_types.h"
#include "support/hash_map.h"

namespace onnxquant {
namespace {

// Limits, paddings, scales and biases are parameters, not data.
std::size_t data_input_count(const Node& node) {
  const Role role = role_of(node);
  if (role == Role::moves_values || role == Role::clamps || node.is("Resize") || node.is("Pad") || node.is("Dropout"))
    return 1;
  if (node.is("LayerNormalization") || node.is("InstanceNormalization")) return 2;
  return node.inputs.size();
}

bool has_quantized_form(const GraphIndex& index, const Node& node) {
  const Role role = role_of(node);
  if (role == Role::weighted) return node.is("MatMul") && !weight_layout(index, node);
  const bool converts =
      node.is("Cast") || node.is("QuantizeLinear") || node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
  return node.is_standard() && !node.has_body() && !converts && role != Role::recurrent && role != Role::reads_shape &&
         role != Role::draws_random;
}

}  // namespace

IntegerRegion region_everywhere(const GraphIndex& index, const Choice& choice, const PlacementRules& rules) {
  const ElementTypes types(index.model());
  const auto can_be_integer = [&](const std::string& name) {
    const Tensor* constant = index.float_constant(name);
    return constant ? has_plain_values(*constant) : is_fit(name, choice, rules);
  };
  const auto needs_quantizer = [&](const std::string& name) {
    const Node* reader = index.sole_consumer(name);
    return types.is_float32(name) && index.is_used(name) && !(reader && reader->is("QuantizeLinear"));
  };
  HashMap<const Node*, const Chosen*> weighted;
  for (const Chosen& chosen : choice.chosen) weighted[chosen.node] = &chosen;
  HashSet<std::string> stopped;
  for (const FloatNode& node : choice.float_nodes) {
    if (node.reason == reason_of_early_stop) stopped.insert(node.name);
  }

  IntegerRegion region;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (stopped.contains(node->name)) break;
    std::vector<std::string> outputs;
    std::ranges::copy_if(node->outputs, std::back_inserter(outputs), needs_quantizer);
    IntegerRegion::Member member{.node = node};
    if (const auto found = weighted.find(node); found != weighted.end()) {
      if (found->second->needs == Needs::nothing_helps) continue;
      member.inputs = {*found->second->layout.activation};
      std::erase_if(outputs, std::not_fn(can_be_integer));
    } else {
      if (!has_quantized_form(index, *node) || rules.filter.refusal(*node)) continue;
      for (std::size_t input = 0; input < data_input_count(*node); ++input) {
        if (types.is_float32(node->input(input))) member.inputs.push_back(input);
      }
      const bool inputs_fit =
          std::ranges::all_of(member.inputs, [&](std::size_t input) { return can_be_integer(node->input(input)); });
      if (member.inputs.empty() || !inputs_fit || !std::ranges::all_of(outputs, can_be_integer)) continue;
    }
    region.members.push_back(std::move(member));
    region.results.insert(outputs.begin(), outputs.end());
  }
  return region;
}

}  // namespace onnxquant
