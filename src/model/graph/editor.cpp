#include "model/graph/editor.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace onnxquant {
namespace {

// The index hands out const references, so that every change comes through the editor. The model that they point
// into was given to the editor as mutable.
template <typename Part>
Part& writable(const Part& part) {
  return const_cast<Part&>(part);
}

}  // namespace

Editor::Editor(Model& model) : GraphIndex(model) { record_positions(model.graph); }

void Editor::record_positions(Graph& graph) {
  for (auto position = graph.nodes.begin(); position != graph.nodes.end(); ++position) {
    positions_[&*position] = position;
    record_bodies(*position);
  }
}

void Editor::record_bodies(Node& node) {
  for (Attribute& attribute : node.attributes) {
    for (Graph& body : attribute.body) record_positions(body);
  }
}

std::string Editor::fresh_name(const std::string& hint) {
  std::string name = hint;
  while (!values_.try_emplace(name).second) name = fmt::format("{}_{}", hint, ++next_suffix_[hint]);
  return name;
}

const Node& Editor::insert(const Graph& graph, std::list<Node>::const_iterator before, Node node) {
  if (node.name.empty()) node.name = fmt::format("{}_{}", node.output(0), node.op_type);
  const std::string hint = node.name;
  while (node_named(node.name)) node.name = fmt::format("{}_{}", hint, ++next_suffix_[hint]);

  const auto position = writable(graph).nodes.insert(before, std::move(node));
  positions_[&*position] = position;
  record_bodies(*position);
  link(graph, *position);
  return *position;
}

const Node& Editor::insert_before(const Node& anchor, Node node) {
  return insert(graph_of(anchor), positions_.at(&anchor), std::move(node));
}

const Node& Editor::insert_after(const Node& anchor, Node node) {
  return insert(graph_of(anchor), std::next(positions_.at(&anchor)), std::move(node));
}

const Node& Editor::prepend(const Graph& graph, Node node) {
  return insert(graph, graph.nodes.begin(), std::move(node));
}

std::string Editor::compute_before(const Node& anchor, Node node, const std::string& hint) {
  node.name.clear();
  node.outputs = {fresh_name(hint)};
  return insert_before(anchor, std::move(node)).output(0);
}

void Editor::replace(const Node& node, Node replacement) {
  const Graph& graph = graph_of(node);
  unlink(node);
  writable(node) = std::move(replacement);
  record_bodies(writable(node));
  link(graph, node);
}

void Editor::remove(const Node& node) {
  Graph& graph = writable(graph_of(node));
  unlink(node);
  removed_.splice(removed_.end(), graph.nodes, positions_.at(&node));
}

void Editor::set_input(const Node& node, std::size_t index, const std::string& name) {
  const Use use{.node = &node, .input = index};
  drop_use(use);
  if (!name.empty()) values_[name].uses.push_back(use);
  writable(node).set_input(index, name);
}

// `from` is a copy, since callers pass the very string that changes.
void Editor::rename_result(std::string from, const std::string& to) {  // NOLINT(performance-unnecessary-value-param)
  const Node& node = *std::exchange(values_.at(from).producer, nullptr);
  Value& entry = values_[to];
  entry.producer = &node;
  entry.graph = &graph_of(node);
  std::ranges::replace(writable(node).outputs, from, to);
}

void Editor::redirect_uses(const std::string& from, const std::string& to) {
  std::vector<Use>& uses = values_[to].uses;
  for (const Use& use : std::exchange(values_[from].uses, {})) {
    writable(*use.node).inputs[use.input] = to;
    uses.push_back(use);
  }
}

std::string Editor::add_constant(const Graph& graph, const std::string& hint, Tensor tensor) {
  std::string name = fresh_name(hint);
  define_constant(graph, {.name = name, .tensor = std::move(tensor)});
  return name;
}

void Editor::define_constant(const Graph& graph, Initializer initializer) {
  link(graph, writable(graph).initializers.emplace_back(std::move(initializer)));
}

void Editor::set_constant_input(const Node& node, std::size_t index, const std::string& hint, Tensor tensor) {
  const std::string& name = node.input(index);
  if (constant(name) && uses(name).size() == 1 && !is_output(name)) {
    replace_constant(name, std::move(tensor));
  } else {
    set_input(node, index, add_constant(graph_of(node), hint, std::move(tensor)));
  }
}

void Editor::replace_constant(const std::string& name, Tensor tensor) {
  values_[name].type = type_of(tensor);
  writable(*constant(name)) = std::move(tensor);
}

void Editor::import_domain(std::string_view domain, std::int64_t version) {
  if (model().opset(domain) == 0) writable(model()).set_opset(domain, version);
}

void Editor::replace_with_constants(const Node& node, std::vector<Tensor> values) {
  const Graph& graph = graph_of(node);
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const std::string& name = node.outputs[index];
    if (is_output(name)) {
      // Not every runtime accepts an initializer as a graph's output.
      const std::string stored = add_constant(graph, name + "_value", std::move(values.at(index)));
      redirect_uses(name, stored);
      insert_before(node, {.op_type = "Identity", .inputs = {stored}, .outputs = {name}});
    } else if (!name.empty()) {
      define_constant(graph, {.name = name, .tensor = std::move(values.at(index))});
    }
  }
  remove(node);
  for (const std::string& input : node.inputs) release_if_unused(input);
}

void Editor::release_if_unused(const std::string& name) {
  if (const Tensor* tensor = constant(name); tensor && !is_used(name)) writable(*tensor) = Tensor();
}

void Editor::declare_type(const Graph& graph, const std::string& name, const ValueType& type) {
  if (type.element == ElementType::undefined) return;
  writable(graph).value_infos.push_back({.name = name, .type = type});
  values_[name].type = type;
}

}  // namespace onnxquant
