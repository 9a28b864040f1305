// Before: nodes and initializers that no output depends on
// After:  none

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "passes/passes.h"

namespace onnxquant {

void drop_dead_nodes(Model& model) {
  {
    Editor editor(model);
    const std::vector<const Node*> nodes = all_nodes(model.graph);
    for (const Node* node : nodes | std::views::reverse) {
      const auto is_used = [&](const std::string& name) { return editor.is_used(name); };
      if (editor.contains(*node) && std::ranges::none_of(node->outputs, is_used)) editor.remove(*node);
    }
  }
  drop_unused_tensors(model);
}

void drop_unused_tensors(Model& model) {
  std::unordered_set<std::string> used;
  for_each_graph(std::as_const(model.graph), [&](const Graph& graph) {
    for (const Node& node : graph.nodes) used.insert(node.inputs.begin(), node.inputs.end());
    for (const ValueInfo& output : graph.outputs) used.insert(output.name);
  });
  for_each_graph(model.graph, [&](Graph& graph) {
    std::unordered_set<std::string_view> computed;
    for (const Node& node : graph.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
    std::erase_if(graph.initializers, [&](const Initializer& stored) { return !used.contains(stored.name); });
    std::erase_if(graph.value_infos, [&](const ValueInfo& info) { return !computed.contains(info.name); });
  });
}

}  // namespace onnxquant
