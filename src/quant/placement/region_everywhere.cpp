
#include "model/ops/operators.h"
#include "model/passes/passes.h"
#include "model/shapes/element_types.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {
namespace {

// Limits, paddings, scales and biases are parameters, not data.
std::size_t data_input_count(const RegionScope& scope, const Node& node) {
  const auto is_constant = [&](const std::string& name) { return scope.index->float_constant(name) != nullptr; };
  const bool becomes_conv = scope.target->lacks_batch_norm && node.is("BatchNormalization") &&
                            scope.index->rank(node.output(0)) > 2U &&
                            std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant);
  if (becomes_conv) return 1;
  const Role role = role_of(node);
  if (role == Role::moves_values || role == Role::clamps) return 1;
  const std::size_t listed = operator_of(node).data_inputs;
  return listed > 0 ? listed : node.inputs.size();
}

bool has_quantized_form(const RegionScope& scope, const Node& node) {
  const bool is_too_wide =
      traits(scope.activation.type).bits > 8 && scope.target->narrow_operators.contains(node.op_type);
  return node.is_standard() && scope.target->operators.contains(node.op_type) && !is_too_wide &&
         (has(node, Trait::looks_up) || !weight_layout(*scope.index, node));
}

// The nodes of a spelled-out Gelu, which count as one: only its input and its result are quantized.
struct SpelledGelu {
  std::string input;
  const Node* last = nullptr;  // It is null if the Gelu is not in the region.
};

HashMap<const Node*, SpelledGelu> find_spelled_gelus(const RegionScope& scope) {
  HashMap<const Node*, SpelledGelu> gelus;
  if (!scope.target->needs_whole_gelu) return gelus;
  for (const std::vector<const Node*>& nodes : find_gelus(*scope.index)) {
    const Node& first = *nodes.front();
    const std::string& input = first.input(scope.index->constant(first.input(0)) ? 1 : 0);
    const bool is_inside = std::ranges::all_of(nodes, [&](const Node* node) { return scope.admits(*node); }) &&
                           scope.is_fit(input) && scope.is_fit(nodes.back()->output(0));
    for (const Node* node : nodes) gelus[node] = {input, is_inside ? nodes.back() : nullptr};
  }
  return gelus;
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

  const auto gelus = find_spelled_gelus(scope);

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
    } else if (const auto gelu = gelus.find(node); gelu != gelus.end()) {
      if (!gelu->second.last) continue;
      for (std::size_t input = 0; input < node->inputs.size(); ++input) {
        if (node->input(input) == gelu->second.input) member.inputs.push_back(input);
      }
      if (node != gelu->second.last) outputs.clear();
    } else {
      if (!has_quantized_form(scope, *node) || !scope.admits(*node)) continue;
      for (std::size_t input = 0; input < data_input_count(scope, *node); ++input) {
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
