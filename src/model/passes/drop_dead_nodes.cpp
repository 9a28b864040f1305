// Before: nodes and initializers that no output depends on, and the types of tensors that are gone
// After:  none

#include "model/graph/default_inputs.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

// Walks from the last node to the first. `used` collects views of the names that the remaining nodes read.
void sweep(Graph& graph, HashSet<std::string_view>& used) {
  for (const ValueInfo& output : graph.outputs) used.insert(output.name);
  HashSet<std::string_view> computed;
  const auto is_used = [&](const std::string& name) { return !name.empty() && used.contains(name); };
  for (auto node = graph.nodes.end(); node != graph.nodes.begin();) {
    --node;
    if (std::ranges::none_of(node->outputs, is_used) && !is_default_input(*node)) {
      node = graph.nodes.erase(node);
      continue;
    }
    computed.insert(node->outputs.begin(), node->outputs.end());
    used.insert(node->inputs.begin(), node->inputs.end());
    for (Attribute& attribute : node->attributes) {
      for (Graph& body : attribute.body) sweep(body, used);
    }
  }
  std::erase_if(graph.initializers, [&](const Initializer& stored) { return !used.contains(stored.name); });
  std::erase_if(graph.value_infos, [&](const ValueInfo& info) { return !computed.contains(info.name); });
}

}  // namespace

void drop_dead_nodes(Model& model) {
  HashSet<std::string_view> used;
  sweep(model.graph, used);
}

}  // namespace onnxquant
