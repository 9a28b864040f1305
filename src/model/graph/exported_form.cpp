#include "model/graph/exported_form.h"

#include <algorithm>

#include "base/hash_map.h"
#include "model/graph/default_inputs.h"

namespace onnxquant {
namespace {

// Maps each renamed input and output of the graph to its first name.
HashMap<std::string, std::string> scoped_names(const Graph& graph) {
  HashMap<std::string, std::string> names;
  for (const auto* infos : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& info : *infos) {
      const std::size_t mark = info.name.rfind(scoped_name_mark);
      if (mark != std::string::npos) names[info.name] = info.name.substr(0, mark);
    }
  }
  return names;
}

void restore_scoped_names(Graph& body) {
  const HashMap<std::string, std::string> names = scoped_names(body);
  const auto restore = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  for_each_graph(body, [&](Graph& graph) {
    for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
      for (ValueInfo& info : *infos) restore(info.name);
    }
    for (Initializer& stored : graph.initializers) restore(stored.name);
    for (Node& node : graph.nodes) {
      std::ranges::for_each(node.inputs, restore);
      std::ranges::for_each(node.outputs, restore);
    }
  });
}

}  // namespace

std::optional<Model> exported_form(const Model& model) {
  bool has_scoped_names = false;
  for_each_graph(model.graph, [&](const Graph& graph) {
    has_scoped_names |= &graph != &model.graph && !scoped_names(graph).empty();
  });
  if (!has_scoped_names && model.opset(default_input_domain) == 0) return std::nullopt;
  Model exported = model;
  restore_default_inputs(exported);
  for_each_graph(exported.graph, [&](Graph& graph) {
    if (&graph != &exported.graph && !scoped_names(graph).empty()) restore_scoped_names(graph);
  });
  return exported;
}

}  // namespace onnxquant
