
#include "model/ops/operators.h"
#include "model/shapes/element_types.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {
namespace {

// Limits, paddings, scales and biases are parameters, not data.
std::size_t data_input_count(const Node& node) {
  const Role role = role_of(node);
  if (role == Role::moves_values || role == Role::clamps) return 1;
  const std::size_t listed = operator_of(node).data_inputs;
  return listed > 0 ? listed : node.inputs.size();
}

bool has_quantized_form(const GraphIndex& index, const Node& node) {
  const Role role = role_of(node);
  if (role == Role::weighted)
    return has(node, Trait::matmul) && !has(node, Trait::bias_input) && !weight_layout(index, node);

  return node.is_standard() && !node.has_body() && !has(node, Trait::converts) && role != Role::recurrent &&
         role != Role::reads_shape && role != Role::draws_random;
}

}  // namespace

IntegerRegion region_everywhere(const RegionScope& scope) {
  const GraphIndex& index = *scope.index;
  const ElementTypes types(index.model());
  const auto can_be_integer = [&](const std::string& name) {
    const Tensor* constant = index.float_constant(name);
    return constant ? has_plain_values(*constant) : scope.is_fit(name);
  };
  const auto needs_quantizer = [&](const std::string& name) {
    const Node* reader = index.sole_consumer(name);
    return types.is_float32(name) && index.is_used(name) && !(reader && reader->is("QuantizeLinear"));
  };
  HashMap<const Node*, const SelectedNode*> weighted;
  for (const SelectedNode& selected : scope.selection->nodes) weighted[selected.node] = &selected;

  IntegerRegion region;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (node == scope.selection->first_past_early_stop) break;
    std::vector<std::string> outputs;
    std::ranges::copy_if(node->outputs, std::back_inserter(outputs), needs_quantizer);
    IntegerRegion::Member member{.node = node};
    if (const auto found = weighted.find(node); found != weighted.end()) {
      if (!scope.runs_in_integers(*found->second)) continue;
      member.inputs = {*found->second->layout.activation};
      std::erase_if(outputs, std::not_fn(can_be_integer));
    } else {
      if (!has_quantized_form(index, *node) || !scope.admits(*node)) continue;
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
