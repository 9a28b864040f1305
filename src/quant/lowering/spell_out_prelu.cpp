// Before: y = PRelu(x, slope)
// After:  y = Max(x, x * slope); or if a slope exceeds 1, y = Relu(x) + (x - Relu(x)) * slope
// ONNX Runtime's PRelu branches on each value, and takes five to seven times as long as these.

#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

const Node* match_prelu(const Editor& editor, const Node& node) {
  return node.is("PRelu") && editor.float_constant(node.input(1)) ? &node : nullptr;
}

void replace_prelu(Editor& editor, const Node& node) {
  const Builder add(editor, node);
  const std::string& x = node.input(0);
  const std::string& slope = node.input(1);
  if (std::ranges::all_of(editor.constant(slope)->values<float>(), [](float value) { return value <= 1; }))
    return add.finish(
        {.op_type = "Max", .inputs = {x, add.compute("sloped", {.op_type = "Mul", .inputs = {x, slope}})}});
  const std::string positive = add.compute("positive", {.op_type = "Relu", .inputs = {x}});
  const std::string negative = add.compute("negative", {.op_type = "Sub", .inputs = {x, positive}});
  add.finish(
      {.op_type = "Add", .inputs = {positive, add.compute("sloped", {.op_type = "Mul", .inputs = {negative, slope}})}});
}

}  // namespace

void spell_out_prelu(Editor& editor) { rewrite_each(editor, match_prelu, replace_prelu); }

}  // namespace onnxquant
