#include "model/graph/model.h"

#include <algorithm>

#include "base/hash_map.h"

namespace onnxquant {
namespace {

const std::string& name_at(const std::vector<std::string>& names, std::size_t index) {
  static const std::string none;
  return index < names.size() ? names[index] : none;
}

bool same_domain(std::string_view left, std::string_view right) {
  const auto plain = [](std::string_view domain) { return domain == "ai.onnx" ? std::string_view{} : domain; };
  return plain(left) == plain(right);
}

template <typename AnyGraph>
void visit_graphs(AnyGraph& graph, const std::function<void(AnyGraph&)>& visit) {
  visit(graph);
  for (auto& node : graph.nodes) {
    for (auto& attribute : node.attributes) {
      for (auto& body : attribute.body) visit_graphs(body, visit);
    }
  }
}

void collect_nodes(const Graph& graph, std::vector<const Node*>& nodes) {
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      for (const Graph& body : attribute.body) collect_nodes(body, nodes);
    }
    nodes.push_back(&node);
  }
}

}  // namespace

bool is_placeholder(std::string_view dim_name) {
  return dim_name.empty() || dim_name == "None" || dim_name == "-1" || dim_name == "*" ||
         dim_name.find('?') != std::string_view::npos;
}

ValueType type_of(const Tensor& tensor) {
  std::vector<Dim> dims;
  for (const std::int64_t size : tensor.shape()) dims.push_back({.size = size});
  return {.element = tensor.type(), .shape = std::move(dims)};
}

std::string to_string(const std::vector<Dim>& shape) {
  std::string text;
  for (const Dim& dim : shape) {
    if (!text.empty()) text += ", ";
    if (dim.is_fixed()) {
      text += std::to_string(dim.size);
    } else {
      text += dim.name.empty() ? "?" : dim.name;
    }
  }
  return "(" + text + ")";
}

std::vector<std::string> names_of(std::span<const ValueInfo> infos) {
  std::vector<std::string> names;
  for (const ValueInfo& info : infos) names.push_back(info.name);
  return names;
}

std::vector<std::pair<std::string, std::int64_t>> fixed_dims(std::span<const ValueInfo> before,
                                                             std::span<const ValueInfo> after) {
  std::vector<std::pair<std::string, std::int64_t>> sizes;
  for (std::size_t at = 0; at < before.size(); ++at) {
    const auto& old_shape = before[at].type.shape;
    const auto& new_shape = after[at].type.shape;
    for (std::size_t axis = 0; old_shape && new_shape && axis < old_shape->size(); ++axis) {
      const std::string& name = (*old_shape)[axis].name;
      if (!is_placeholder(name) && (*new_shape)[axis].is_fixed()) sizes.emplace_back(name, (*new_shape)[axis].size);
    }
  }
  return sizes;
}

bool Node::has_body() const {
  return std::ranges::any_of(attributes, [](const Attribute& attribute) { return !attribute.body.empty(); });
}

const std::string& Node::input(std::size_t index) const { return name_at(inputs, index); }
const std::string& Node::output(std::size_t index) const { return name_at(outputs, index); }

std::int64_t Node::integer(std::string_view attribute_name, std::int64_t fallback) const {
  const auto* value = find<std::int64_t>(attribute_name);
  return value ? *value : fallback;
}

float Node::real(std::string_view attribute_name, float fallback) const {
  const auto* value = find<float>(attribute_name);
  return value ? *value : fallback;
}

std::string Node::text(std::string_view attribute_name, std::string_view fallback) const {
  const auto* value = find<std::string>(attribute_name);
  return value ? *value : std::string(fallback);
}

std::vector<std::int64_t> Node::integers(std::string_view attribute_name, std::vector<std::int64_t> fallback) const {
  if (const auto* value = find<std::vector<std::int64_t>>(attribute_name)) return *value;
  return fallback;
}

void Node::set(std::string_view attribute_name, Attribute::Value value) {
  erase(attribute_name);
  attributes.push_back({.name = std::string(attribute_name), .value = std::move(value)});
}

void Node::erase(std::string_view attribute_name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == attribute_name; });
}

void Node::set_input(std::size_t index, std::string value) {
  if (index >= inputs.size()) inputs.resize(index + 1);
  inputs[index] = std::move(value);
}

std::int64_t Model::opset(std::string_view domain) const {
  std::int64_t version = 0;
  for (const Opset& entry : opsets) {
    if (same_domain(entry.domain, domain)) version = std::max(version, entry.version);
  }
  return version;
}

void Model::set_opset(std::string_view domain, std::int64_t version) {
  if (opset(domain) == 0) opsets.push_back({.domain = std::string(domain)});
  for (Opset& entry : opsets) {
    if (same_domain(entry.domain, domain)) entry.version = version;
  }
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) { visit_graphs(graph, visit); }
void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit) { visit_graphs(graph, visit); }

std::vector<const Node*> all_nodes(const Graph& graph) {
  std::vector<const Node*> nodes;
  collect_nodes(graph, nodes);
  return nodes;
}

std::vector<std::string> tensors_read(const Node& node) {
  std::vector<std::string> names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    for (const Graph& body : attribute.body) {
      HashSet<std::string_view> own;
      std::vector<std::string> read;
      for (const ValueInfo& input : body.inputs) own.insert(input.name);
      for (const Initializer& stored : body.initializers) own.insert(stored.name);
      std::ranges::transform(body.outputs, std::back_inserter(read), &ValueInfo::name);
      for (const Node& inner : body.nodes) {
        own.insert(inner.outputs.begin(), inner.outputs.end());
        std::ranges::move(tensors_read(inner), std::back_inserter(read));
      }
      std::ranges::copy_if(read, std::back_inserter(names),
                           [&](const std::string& name) { return !own.contains(name); });
    }
  }
  std::erase(names, "");
  return names;
}

Node cast_node(const std::string& from, const std::string& to, ElementType type) {
  Node node{.op_type = "Cast", .inputs = {from}, .outputs = {to}};
  node.set("to", static_cast<std::int64_t>(type));
  return node;
}

std::uint64_t weight_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& initializer : graph.initializers) bytes += initializer.tensor.data().size();
  });
  return bytes;
}

std::vector<ValueInfo> fed_inputs(const Graph& graph) {
  HashSet<std::string_view> stored;
  for (const Initializer& initializer : graph.initializers) stored.insert(initializer.name);
  std::vector<ValueInfo> inputs;
  for (const ValueInfo& input : graph.inputs) {
    if (!stored.contains(input.name)) inputs.push_back(input);
  }
  return inputs;
}

}  // namespace onnxquant
