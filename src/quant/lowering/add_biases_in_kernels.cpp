// Before: y = MatMul(DequantizeLinear(x), DequantizeLinear(W)) + bias, with 8 bits in both and a float y
// After:  y = MatMulIntegerToFloat(x, W, the scales, the zero points, bias)
// ONNX Runtime fuses the first into the same kernel, but leaves the bias to a pass of its own over the result.

#include "model/ops/operators.h"
#include "model/passes/match.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

struct BiasedMatMul {
  const Node* input = nullptr;  // The DequantizeLinear of the activation.
  QuantizedMatMul matmul;
  const Node* add = nullptr;
};

std::optional<BiasedMatMul> match_biased_matmul(const Editor& editor, const Node& node) {
  const auto matmul = node.is("MatMul") ? match_matmul(editor, node) : std::nullopt;
  const Node* input = editor.producer(node.input(0), "DequantizeLinear");
  const Node* add = next_node(editor, &node, "Add");
  if (!matmul || !input || !add || matmul->type != ElementType::int8) return std::nullopt;
  const Node& weight = *matmul->weight;
  const ElementType type = editor.type(input->input(2)).element;
  const Tensor* scales = editor.float_constant(weight.input(1));
  const Tensor* bias = editor.float_constant(other_input(*add, node.output(0)));
  const bool reads_bytes = (type == ElementType::uint8 || type == ElementType::int8) &&
                           editor.float_constant(input->input(1)) && editor.rank(input->input(1)) == 0U;
  const bool by_column = scales && (scales->rank() == 0 || (scales->rank() == 1 && weight.integer("axis", 1) == 1));
  const bool fits = bias && bias->shape() == Shape{editor.constant(weight.input(0))->shape()[1]};
  return reads_bytes && by_column && fits ? std::optional(BiasedMatMul{input, *matmul, add}) : std::nullopt;
}

void add_bias_in_kernel(Editor& editor, const BiasedMatMul& found) {
  const auto& [input, matmul, add] = found;
  const Node& weight = *matmul.weight;
  Node fused{.op_type = "MatMulIntegerToFloat",
             .inputs = {input->input(0), weight.input(0), input->input(1), weight.input(1), input->input(2),
                        weight.input(2), other_input(*add, matmul.node->output(0))},
             .outputs = add->outputs,
             .name = matmul.node->name,
             .domain = std::string(runtime_domain),
             .rest = matmul.node->rest};
  editor.import_domain(runtime_domain, 1);
  editor.remove(*matmul.node);
  editor.replace(*add, std::move(fused));
  // Later rewrites would take it for a reader of the quantized tensor.
  if (editor.uses(input->output(0)).empty() && !editor.is_output(input->output(0))) editor.remove(*input);
}

}  // namespace

void add_biases_in_kernels(Editor& editor) { rewrite_each(editor, match_biased_matmul, add_bias_in_kernel); }

}  // namespace onnxquant
