// Before: a node that stands before the producer of something that it, or its subgraph, reads
// After:  producers first; nodes that were in order keep it

#include <queue>

#include "base/error.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

void sort_graph(Graph& graph) {
  std::vector<std::list<Node>::iterator> nodes;
  HashMap<std::string_view, std::size_t> producers;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    for (const std::string& output : node->outputs) producers[output] = nodes.size();
    nodes.push_back(node);
  }
  producers.erase("");

  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<std::size_t> waiting(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : tensors_read(*nodes[index])) {
      if (const auto found = producers.find(name); found != producers.end()) {
        readers[found->second].push_back(index);
        ++waiting[index];
      }
    }
    if (waiting[index] == 0) ready.push(index);
  }

  std::list<Node> sorted;
  while (!ready.empty()) {
    const std::size_t index = ready.top();
    ready.pop();
    sorted.splice(sorted.end(), graph.nodes, nodes[index]);
    for (const std::size_t reader : readers[index]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (!graph.nodes.empty()) {
    fail("the model is not valid: its graph has a cycle, which node '{}' depends on.", graph.nodes.front().name);
  }
  graph.nodes = std::move(sorted);
}

}  // namespace

void sort_nodes(Model& model) { for_each_graph(model.graph, sort_graph); }

}  // namespace onnxquant
