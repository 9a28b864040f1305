#include "model/graph/index.h"

namespace onnxquant {

GraphIndex::GraphIndex(const Model& model) : model_(&model) {
  const std::size_t nodes = model.graph.nodes.size();
  values_.reserve(nodes + model.graph.initializers.size());
  owners_.reserve(nodes);
  named_nodes_.reserve(nodes);
  link(model.graph);
}

const Node* GraphIndex::producer(const std::string& name, std::string_view op_type) const {
  const Node* node = producer(name);
  return node && node->is(op_type) ? node : nullptr;
}

const Tensor* GraphIndex::float_constant(const std::string& name) const {
  const Tensor* tensor = constant(name);
  return tensor && tensor->type() == ElementType::float32 ? tensor : nullptr;
}

const Node* GraphIndex::sole_consumer(const std::string& name) const {
  const Value& found = value(name);
  if (found.output_count > 0 || found.uses.size() != 1) return nullptr;
  const Node* node = found.uses.front().node;
  return &graph_of(*node) == found.graph ? node : nullptr;
}

std::optional<std::size_t> GraphIndex::rank(const std::string& name) const {
  const auto& shape = type(name).shape;
  return shape ? std::optional(shape->size()) : std::nullopt;
}

const Node* GraphIndex::node_named(const std::string& name) const {
  const auto found = named_nodes_.find(name);
  return found == named_nodes_.end() ? nullptr : found->second;
}

const GraphIndex::Value& GraphIndex::value(const std::string& name) const {
  static const Value unknown;
  const auto found = values_.find(name);
  return found == values_.end() ? unknown : found->second;
}

void GraphIndex::link(const Graph& graph) {
  for (const ValueInfo& output : graph.outputs) {
    Value& entry = values_[output.name];
    ++entry.output_count;
    if (!entry.type.shape) entry.type = output.type;
  }
  for (const ValueInfo& info : graph.value_infos) values_[info.name].type = info.type;
  for (const ValueInfo& input : graph.inputs) {
    Value& entry = values_[input.name];
    entry.graph = &graph;
    entry.type = input.type;
  }
  for (const Initializer& initializer : graph.initializers) link(graph, initializer);
  for (const Node& node : graph.nodes) link(graph, node);
}

void GraphIndex::link(const Graph& graph, const Initializer& initializer) {
  Value& entry = values_[initializer.name];
  entry.graph = &graph;
  entry.constant = &initializer.tensor;
  entry.type = type_of(initializer.tensor);
}

void GraphIndex::link(const Graph& graph, const Node& node) {
  owners_[&node] = &graph;
  named_nodes_[node.name] = &node;
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    if (!node.inputs[index].empty()) values_[node.inputs[index]].uses.push_back({.node = &node, .input = index});
  }
  for (const std::string& output : node.outputs) {
    if (output.empty()) continue;
    Value& entry = values_[output];
    entry.graph = &graph;
    entry.producer = &node;
  }
  for (const Attribute& attribute : node.attributes) {
    for (const Graph& body : attribute.body) link(body);
  }
}

// All nodes may read one constant. To avoid quadratic time, a long list of uses gives up its order: `slots_` finds the
// use, and the last one takes its place.
void GraphIndex::drop_use(const Use& use) {
  constexpr std::size_t many = 256;
  const std::string& name = use.node->input(use.input);
  if (name.empty()) return;
  std::vector<Use>& uses = values_[name].uses;
  if (uses.size() < many) {
    std::erase(uses, use);
    return;
  }
  const auto note = [&](std::size_t at) { slots_[{uses[at].node, uses[at].input}] = at; };
  const std::size_t& slot = slots_[{use.node, use.input}];
  for (std::size_t at = uses.size(); slot >= uses.size() || uses[slot] != use;) {
    if (at == 0) return;
    note(--at);
  }
  uses[slot] = uses.back();
  note(slot);
  uses.pop_back();
}

void GraphIndex::unlink(const Node& node) {
  owners_.erase(&node);
  if (node_named(node.name) == &node) named_nodes_.erase(node.name);
  for (std::size_t input = 0; input < node.inputs.size(); ++input) drop_use({.node = &node, .input = input});
  for (const std::string& output : node.outputs) {
    if (producer(output) == &node) values_[output].producer = nullptr;
  }
  for (const Attribute& attribute : node.attributes) {
    for (const Graph& body : attribute.body) {
      for (const ValueInfo& output : body.outputs) --values_[output.name].output_count;
      for (const Node& inner : body.nodes) unlink(inner);
    }
  }
}

}  // namespace onnxquant
