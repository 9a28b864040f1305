#include "model/graph/default_inputs.h"

#include <onnx/onnx_pb.h>

#include "base/error.h"
#include "model/graph/editor.h"
#include "model/graph/proto.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// An adapter or a threshold is small beside the weights that it goes with.
constexpr double largest_share_of_defaults = 0.25;

std::string declaration_of(const ValueInfo& input) {
  onnx::ValueInfoProto proto;
  if (!proto.ParseFromString(input.rest)) fail("the input '{}' is damaged.", input.name);
  *proto.mutable_type() = declared_type(input);
  return proto.SerializeAsString();
}

ValueInfo declared_input(const Node& node) {
  ValueInfo input{.name = node.output(0), .rest = node.text("declaration", "")};
  onnx::ValueInfoProto proto;
  if (!proto.ParseFromString(input.rest)) fail("the input '{}' is damaged.", input.name);
  input.type = read_type(proto.type());
  return input;
}

// Removes the nodes, and returns them in the order of their inputs.
std::vector<Node> take_default_inputs(Model& model) {
  std::vector<Node> nodes;
  std::ranges::copy_if(model.graph.nodes, std::back_inserter(nodes), is_default_input);
  std::ranges::sort(nodes, {}, [](const Node& node) { return node.integer("position", 0); });
  model.graph.nodes.remove_if(is_default_input);
  std::erase_if(model.opsets, [](const Opset& opset) { return opset.domain == default_input_domain; });
  for (const Node& node : nodes)
    std::erase_if(model.graph.value_infos, [&](const ValueInfo& info) { return info.name == node.output(0); });
  return nodes;
}

}  // namespace

void hide_default_inputs(Model& model, std::span<const ValueInfo> declared) {
  Graph& graph = model.graph;
  HashMap<std::string, std::size_t> positions;
  for (const ValueInfo& input : declared) positions.emplace(input.name, positions.size());
  const auto is_listed = [&](const Initializer& stored) { return positions.contains(stored.name); };
  std::uint64_t listed_bytes = 0;
  for (const Initializer& stored : graph.initializers)
    listed_bytes += is_listed(stored) ? stored.tensor.data().size() : 0;
  if (static_cast<double>(listed_bytes) > largest_share_of_defaults * static_cast<double>(weight_bytes(model))) return;

  for (const Initializer& stored : graph.initializers) {
    if (!is_listed(stored)) continue;
    const std::size_t position = positions.at(stored.name);
    Node node{.op_type = "InputWithDefault",
              .outputs = {stored.name},
              .name = stored.name + "_with_default",
              .domain = std::string(default_input_domain)};
    node.set("value", stored.tensor);
    node.set("position", static_cast<std::int64_t>(position));
    node.set("declaration", declaration_of(declared[position]));
    graph.nodes.push_front(std::move(node));
    std::erase_if(graph.value_infos, [&](const ValueInfo& info) { return info.name == stored.name; });
    graph.value_infos.push_back(declared[position]);
    model.set_opset(default_input_domain, 1);
  }
  graph.initializers.remove_if(is_listed);
}

void restore_default_inputs(Model& model) {
  Graph& graph = model.graph;
  for (const Node& node : take_default_inputs(model)) {
    const ValueInfo input = declared_input(node);
    const Tensor& value = *node.find<Tensor>("value");
    const auto position = std::min<std::ptrdiff_t>(node.integer("position", 0), std::ssize(graph.inputs));
    graph.inputs.insert(graph.inputs.begin() + position, input);
    if (value.type() == input.type.element) {
      graph.initializers.push_back({.name = input.name, .tensor = value});
      continue;
    }
    // The model's half-precision values have been widened, but the input keeps its type.
    graph.initializers.push_back({.name = input.name, .tensor = convert(value, input.type.element)});
    Editor editor(model);
    const std::string wide = editor.fresh_name(input.name + "_widened");
    editor.redirect_uses(input.name, wide);
    editor.prepend(graph, cast_node(input.name, wide, value.type()));
  }
}

void freeze_default_inputs(Model& model) {
  for (const Node& node : take_default_inputs(model))
    model.graph.initializers.push_back({.name = node.output(0), .tensor = *node.find<Tensor>("value")});
}

std::vector<ValueInfo> default_inputs(const Model& model) {
  std::vector<ValueInfo> inputs;
  for (const Node& node : model.graph.nodes) {
    if (is_default_input(node)) inputs.push_back(declared_input(node));
  }
  return inputs;
}

}  // namespace onnxquant
