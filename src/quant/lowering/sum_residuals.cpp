// Before: LayerNormalization(Add(x, residual))
// After:  LayerNormalization(Sum(x, residual))
// ONNX Runtime fuses the first into SkipLayerNormalization, which on a CPU takes five times as long as the two nodes.
// It also fuses the norm from its parts, so an Add before those counts too.

#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

const Node* match_residual(const Editor& editor, const Node& node) {
  if (!node.is("Add") || editor.type(node.output(0)).element != ElementType::float32 ||
      editor.constant(node.input(0)) || editor.constant(node.input(1)))
    return nullptr;
  const auto normalizes = [](const Use& use) {
    return use.input == 0 && (use.node->is("LayerNormalization") || use.node->is("ReduceMean"));
  };
  return editor.rank(node.output(0)) == 3U && std::ranges::any_of(editor.uses(node.output(0)), normalizes) ? &node
                                                                                                           : nullptr;
}

}  // namespace

void sum_residuals(Editor& editor) { rewrite_each(editor, match_residual, write_as_sum); }

}  // namespace onnxquant
