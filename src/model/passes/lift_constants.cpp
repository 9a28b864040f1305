// Before: w = Constant()
// After:  the initializer w

#include "model/passes/passes.h"

namespace onnxquant {
namespace {

std::optional<Tensor> value_of(const Node& node) {
  if (const auto* tensor = node.find<Tensor>("value")) return *tensor;
  if (const auto* real = node.find<float>("value_float")) return Tensor::scalar(*real);
  if (const auto* reals = node.find<std::vector<float>>("value_floats")) return Tensor::vector(*reals);
  if (const auto* integer = node.find<std::int64_t>("value_int")) return Tensor::scalar(*integer);
  if (const auto* integers = node.find<std::vector<std::int64_t>>("value_ints")) return Tensor::vector(*integers);
  return std::nullopt;
}

}  // namespace

void lift_constants(Model& model) {
  Editor editor(model);
  for (const Node* node : all_nodes(model.graph)) {
    if (!node->is("Constant") || node->outputs.size() != 1) continue;
    if (auto value = value_of(*node)) editor.replace_with_constants(*node, {std::move(*value)});
  }
}

}  // namespace onnxquant
