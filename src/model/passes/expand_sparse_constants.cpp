// Before: sparse initializers, and Constant nodes with a sparse value
// After:  dense initializers, as runtimes make them when they load the model

#include "model/graph/proto.h"
#include "model/passes/passes.h"

namespace onnxquant {

void expand_sparse_constants(Model& model) {
  for_each_graph(model.graph, [](Graph& graph) {
    std::ranges::move(take_sparse_initializers(graph), std::back_inserter(graph.initializers));
  });
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    if (node->is("Constant") && node->outputs.size() == 1 && node->attributes.size() == 1 &&
        node->attributes[0].name == "sparse_value")
      editor.replace_with_constants(*node, {sparse_value(node->attributes[0])});
  }
}

}  // namespace onnxquant
