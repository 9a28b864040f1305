// Before: w = Cast(int8 values) * scale, as the weight of a pointwise Conv or of a recurrent layer
// After:  w = Cast(Cast(int8 values, to int32)) * scale
// OpenVINO keeps the first form compressed, and folds the second to float, as other runtimes do. It refuses a GRU with
// compressed weights. It turns such a Conv into a MatMul if a Transpose or a Reshape is next to it, and then assumes
// that the Transpose goes to or from channels last, and that there is no stride.

#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

void cast_twice(Editor& editor, const std::string& weight) {
  const Node* cast = editor.producer(weight);
  while (!cast->is("Cast")) cast = editor.producer(cast->input(0));
  const std::string stored = cast->input(0);  // NOLINT(performance-unnecessary-copy-initialization): it is replaced.
  // A weight that several nodes read may have been seen already.
  if (!editor.constant(stored)) return;
  editor.set_input(*cast, 0, editor.compute_before(*cast, cast_node(stored, "", ElementType::int32), stored + "_wide"));
}

}  // namespace

void cast_weights_twice(Model& model) {
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    const bool is_recurrent = role_of(*node) == Role::recurrent;
    if (!is_recurrent && !node->is("Conv")) continue;
    for (const std::string& name : {node->input(1), node->input(2)}) {
      const auto weight = folded_weight(editor, name);
      if (!weight) continue;
      const Shape& shape = weight->values->shape();
      if (is_recurrent || (shape.size() == 4 && shape[2] * shape[3] == 1)) cast_twice(editor, name);
    }
  }
}

}  // namespace onnxquant
