// Before: n = Gather(Shape(x), 1), where that size is fixed although others of x are not
// After:  the constant n

#include "model/passes/passes.h"

namespace onnxquant {

bool fold_shapes(Editor& editor, const SymbolicShapes& shapes) {
  bool changed = false;
  for (const Node* node : all_nodes(editor.model().graph)) {
    // An Identity of a constant is already the folded form of a graph output.
    if (node->outputs.size() != 1 || (node->is("Identity") && editor.constant(node->input(0)))) continue;
    const auto found = shapes.find(node->output(0));
    if (found == shapes.end()) continue;
    if (const std::optional<Tensor>& value = found->second.constant) {
      editor.replace_with_constants(*node, {*value});
      changed = true;
    }
  }
  return changed;
}

}  // namespace onnxquant
