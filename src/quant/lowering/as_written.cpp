// Before: MatMulInteger or MatMulIntegerToFloat of uint8 and int8; MatMulNBits in float16 with integer compute
// After:  the same with the weights and their zero points raised by 128, as uint8; and without integer compute
// The first saturates on x86 without VNNI. The second is wrong where an unoptimized session widens it to float32.

#include "quant/lowering/as_written.h"

#include "model/passes/passes.h"
#include "quant/lowering/nbits.h"

namespace onnxquant {
namespace {

void make_unsigned(Editor& editor, const Node& node, std::size_t input) {
  const Tensor& stored = *editor.constant(node.input(input));
  std::vector<std::uint8_t> values(stored.size());
  std::ranges::transform(stored.values<std::int8_t>(), values.begin(),
                         [](std::int8_t value) { return static_cast<std::uint8_t>(value + 128); });
  const Tensor raised = Tensor::of(stored.shape(), std::move(values));
  editor.set_input(node, input, editor.add_constant(editor.graph_of(node), node.input(input) + "_unsigned", raised));
}

}  // namespace

Model as_written(Model model) {
  bool has_half_blocks = false;
  {
    Editor editor(model);
    const auto holds = [&](const std::string& name, ElementType type) {
      return editor.constant(name) && editor.constant(name)->type() == type;
    };
    for (const Node* node : all_nodes(model.graph)) {
      has_half_blocks |= node->op_type == "MatMulNBits" && holds(node->input(2), ElementType::float16);
      if (!node->is("MatMulInteger") && node->op_type != "MatMulIntegerToFloat") continue;
      // The zero points of the input and of the weight follow the scales, if there are any.
      const std::size_t zero_points = node->is("MatMulInteger") ? 2 : 4;
      if (holds(node->input(zero_points), ElementType::int8) || !holds(node->input(1), ElementType::int8) ||
          !holds(node->input(zero_points + 1), ElementType::int8))
        continue;
      make_unsigned(editor, *node, 1);
      make_unsigned(editor, *node, zero_points + 1);
    }
  }
  if (has_half_blocks) set_integer_compute(model, false);
  drop_dead_nodes(model);
  return model;
}

}  // namespace onnxquant
