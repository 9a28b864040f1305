// Before: a = Gather(Shape(x), 1) and b = Gather(Shape(y), 1), where both are the same size of an input
// After:  a alone
// Exporters compute the same few sizes again in each layer. In a decoder's step those nodes take as long as a tenth of
// the weights.

#include "model/passes/passes.h"

namespace onnxquant {

void share_sizes(Model& model) {
  const SymbolicShapes shapes = infer_symbolic_shapes(model, InputSizes::independent);
  {
    Editor editor(model);
    fold_shapes(editor, shapes);
    std::map<std::tuple<const Graph*, ElementType, std::size_t, std::string>, std::string> firsts;
    for (const Node* node : all_nodes(model.graph)) {
      const auto found = node->outputs.size() == 1 ? shapes.find(node->output(0)) : shapes.end();
      if (found == shapes.end() || !found->second.values || !found->second.shape || found->second.shape->size() > 1)
        continue;
      const auto& [name, tensor] = *found;
      std::string values;
      for (const Expr& value : *tensor.values) values += value.text() + ';';
      const auto [first, is_new] =
          firsts.try_emplace({&editor.graph_of(*node), tensor.element, tensor.shape->size(), values}, name);
      if (!is_new) editor.redirect_uses(name, first->second);
    }
  }
  drop_dead_nodes(model);
}

}  // namespace onnxquant
