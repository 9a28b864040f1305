#include "runtime/ort/replayed_sizes.h"

#include "model/passes/passes.h"
#include "model/shapes/element_types.h"

namespace onnxquant {
namespace {

// A value is close if it is within one step and 15% of its size.
constexpr float steps_allowed = 1;
constexpr float share_allowed = 0.15F;
// A voice draws its durations at random, through a function that is steep in places, so that a few follow the least
// error. So this share of the values may stray, while all errors add up to less than 15% of the sum.
constexpr float strays_allowed = 0.02F;

std::vector<const Node*> rounding_nodes(const Model& model, const std::set<std::string>& sizes) {
  std::vector<const Node*> nodes;
  for (const Node& node : model.graph.nodes) {
    if (sizes.contains(node.output(0))) nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace

Model with_replayed_sizes(Model model, const std::set<std::string>& sizes) {
  const ElementTypes types(model);
  Editor editor(model);
  for (const Node* node : rounding_nodes(model, sizes)) {
    const Node rounding = *node;
    const std::string given = rounding.output(0) + std::string(replay_suffix);
    const auto add = [&](Node step) {
      return editor.compute_before(*node, std::move(step), rounding.output(0) + "_step");
    };
    const auto apply = [&](const std::string& op_type, std::vector<std::string> inputs) {
      return add({.op_type = op_type, .inputs = std::move(inputs)});
    };
    const auto constant = [&](float value) {
      return editor.add_constant(model.graph, rounding.output(0) + "_limit", Tensor::scalar(value));
    };
    const std::string own = add(cast_node(rounding.input(0), "", ElementType::float32));
    const std::string error = apply("Abs", {apply("Sub", {own, given})});
    const std::string size = apply("Abs", {given});
    const std::string limit = apply("Add", {apply("Mul", {size, constant(share_allowed)}), constant(steps_allowed)});
    const std::string is_near = apply("Less", {error, limit});
    const std::string share_near = apply("ReduceMean", {add(cast_node(is_near, "", ElementType::float32))});
    const std::string limit_of_sum = apply("Mul", {apply("ReduceSum", {size}), constant(share_allowed)});
    const std::string all_are_close = apply("And", {apply("Greater", {share_near, constant(1 - strays_allowed)}),
                                                    apply("Less", {apply("ReduceSum", {error}), limit_of_sum})});
    const std::string is_close = apply("Or", {is_near, all_are_close});
    const std::string rounded = apply(rounding.op_type, {apply("Where", {is_close, given, own})});
    const ElementType type = types[rounding.input(0)];
    editor.replace(
        *node, cast_node(rounded, rounding.output(0), type == ElementType::undefined ? ElementType::float32 : type));
    model.graph.inputs.push_back({.name = given, .type = {.element = ElementType::float32}});
  }
  return model;
}

Model sizes_to_replay(Model model, const std::set<std::string>& sizes) {
  model.graph.outputs.clear();
  for (const Node* node : rounding_nodes(model, sizes)) {
    const std::string name = node->output(0) + std::string(replay_suffix);
    model.graph.nodes.push_back(cast_node(node->input(0), name, ElementType::float32));
    model.graph.outputs.push_back({.name = name, .type = {.element = ElementType::float32}});
  }
  drop_dead_nodes(model);
  return model;
}

}  // namespace onnxquant
