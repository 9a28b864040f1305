// Before: a model with float16 or bfloat16 weights
// After:  the same in float32, between Casts that keep its input and output types
// Q/DQ take float16 only from opset 19, and no integer kernel fuses with float16 scales.

#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr auto float32_number = static_cast<std::int64_t>(ElementType::float32);

bool has_weights_of(const Model& model, ElementType type) {
  const GraphIndex index(model);
  return std::ranges::any_of(all_nodes(model.graph), [&](const Node* node) {
    if (role_of(*node) != Role::weighted && !weight_layout(index, *node)) return false;
    // The weight may pass through a Transpose or a Reshape that is folded later.
    std::string name = node->input(1);
    while (index.producer(name) && role_of(*index.producer(name)) == Role::moves_values) {
      name = index.producer(name)->input(0);
    }
    return index.type(name).element == type || index.type(node->input(0)).element == type;
  });
}

// Says whether a type is to become float32.
using IsNarrow = const std::function<bool(ElementType)>&;

void widen(std::vector<ValueInfo>& infos, IsNarrow is_narrow) {
  for (ValueInfo& info : infos) {
    if (is_narrow(info.type.element)) info.type.element = ElementType::float32;
  }
}

void widen(Attribute& attribute, IsNarrow is_narrow) {
  if (auto* tensor = std::get_if<Tensor>(&attribute.value); tensor && is_narrow(tensor->type()))
    *tensor = widened(*tensor);
  auto* number = std::get_if<std::int64_t>(&attribute.value);
  const bool names_type =
      attribute.name == "to" || attribute.name.ends_with("dtype") || attribute.name == "output_datatype";
  if (number && names_type && is_narrow(static_cast<ElementType>(*number))) *number = float32_number;
  for (Graph& body : attribute.body) {
    widen(body.inputs, is_narrow);
    widen(body.outputs, is_narrow);
  }
}

void widen_inside(Model& model, IsNarrow is_narrow) {
  for_each_graph(model.graph, [&](Graph& graph) {
    widen(graph.value_infos, is_narrow);
    for (Initializer& stored : graph.initializers) {
      if (is_narrow(stored.tensor.type())) stored.tensor = widened(stored.tensor);
    }
    for (Node& node : graph.nodes) {
      for (Attribute& attribute : node.attributes) widen(attribute, is_narrow);
    }
  });
}

void cast_at_borders(Model& model, ElementType type) {
  Editor editor(model);
  for (const ValueInfo& input : model.graph.inputs) {
    if (input.type.element != type) continue;
    const std::string wide = editor.fresh_name(input.name + "_float32");
    editor.redirect_uses(input.name, wide);
    editor.prepend(model.graph, cast_node(input.name, wide, ElementType::float32));
  }
  for (const ValueInfo& output : model.graph.outputs) {
    const Node* producer = editor.producer(output.name);
    if (output.type.element != type) continue;
    if (const Tensor* constant = editor.constant(output.name)) {
      editor.redirect_uses(output.name, editor.add_constant(model.graph, output.name + "_float32", *constant));
      editor.replace_constant(output.name, from_doubles(type, constant->shape(), to_doubles(*constant)));
    }
    if (producer == nullptr) continue;
    const std::string wide = editor.fresh_name(output.name + "_float32");
    editor.rename_result(output.name, wide);
    editor.redirect_uses(output.name, wide);
    editor.insert_after(*producer, cast_node(wide, output.name, type));
  }
}

}  // namespace

void widen_weights(Model& model, ElementType type) {
  // A model with a sequence or a map among its inputs or outputs is left alone, since no Cast could keep that type.
  const auto is_tensor = [](const ValueInfo& info) { return info.type.element != ElementType::undefined; };
  if (!has_weights_of(model, type) || !std::ranges::all_of(model.graph.inputs, is_tensor) ||
      !std::ranges::all_of(model.graph.outputs, is_tensor))
    return;
  widen_inside(model, [type](ElementType own) { return own == type; });
  cast_at_borders(model, type);
}

Model in_float32(Model model) {
  widen_inside(model, is_half);
  widen(model.graph.inputs, is_half);
  widen(model.graph.outputs, is_half);
  return model;
}

}  // namespace onnxquant
