// Before: Range with a constant vector of one element as a limit
// After:  the same with a scalar
// Runtimes accept such a vector if it is computed, but refuse it once folding has made it a constant.

#include "model/passes/passes.h"

namespace onnxquant {

bool fix_range_limits(Editor& editor) {
  const auto match = [](const Editor& index, const Node& node) -> std::optional<Use> {
    for (std::size_t input = 0; node.is("Range") && input < node.inputs.size(); ++input) {
      const Tensor* limit = index.constant(node.input(input));
      if (limit && limit->rank() > 0 && limit->size() == 1) return Use{.node = &node, .input = input};
    }
    return std::nullopt;
  };
  return rewrite_each(editor, match, [](Editor& changed, const Use& use) {
    const std::string& name = use.node->input(use.input);
    changed.set_constant_input(*use.node, use.input, name + "_scalar", changed.constant(name)->reshaped({}));
  });
}

}  // namespace onnxquant
