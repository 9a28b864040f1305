// Before: MatMul(DequantizeLinear(QuantizeLinear(x, s)), DequantizeLinear(W, t)) in float8; likewise Gemm
// After:  com.microsoft.GemmFloat8(QuantizeLinear(x as a matrix, s), W, no bias, s, t), with a float32 result
// The operator takes only matrices and does not broadcast its bias, so the bias becomes a separate Add.

#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

constexpr std::string_view domain = "com.microsoft";

std::optional<QuantizedMatMul> match_float8(const Editor& editor, const Node& node) {
  const auto matmul = match_matmul(editor, node);
  const Node* quantizer = matmul ? input_quantizer(editor, node) : nullptr;
  if (!quantizer || matmul->type != ElementType::float8e4m3fn ||
      editor.type(quantizer->input(2)).element != matmul->type)
    return std::nullopt;
  return editor.rank(matmul->weight->input(1)) == 0U ? matmul : std::nullopt;
}

void rewrite(Editor& editor, const QuantizedMatMul& matmul, std::size_t transposed) {
  const Node& node = *matmul.node;
  const auto first_transposed = static_cast<std::int64_t>(transposed & 1U);
  const auto second_transposed = static_cast<std::int64_t>(transposed >> 1U);
  Node quantizer = *input_quantizer(editor, node);
  std::string x = quantizer.input(0);
  std::string weight = matmul.weight->input(0);
  split_off_bias(editor, node);
  if (node.is("MatMul")) x = as_rows(editor, node, x, editor.constant(weight)->shape()[1]);
  if (node.integer("transA", 0) != first_transposed) x = transposed_matrix(editor, node, x);
  if (node.integer("transB", 0) != second_transposed) weight = transposed_matrix(editor, node, weight);

  std::string quantized = quantizer.output(0);
  if (x != std::exchange(quantizer.inputs[0], x)) quantized = editor.compute_before(node, quantizer, x + "_quantized");
  Node gemm{.op_type = "GemmFloat8",
            .inputs = {quantized, weight, "", quantizer.input(1), matmul.weight->input(1)},
            .outputs = node.outputs,
            .name = node.name,
            .domain = std::string(domain),
            .rest = node.rest};
  gemm.set("alpha", node.real("alpha", 1));
  gemm.set("dtype", static_cast<std::int64_t>(ElementType::float32));
  gemm.set("transA", first_transposed);
  gemm.set("transB", second_transposed);
  editor.replace(node, std::move(gemm));
  // Tools that do not know the operator cannot infer its result.
  if (!editor.is_output(node.output(0)) && editor.type(node.output(0)).element == ElementType::undefined) {
    editor.declare_type(editor.graph_of(node), node.output(0),
                        {.element = ElementType::float32, .shape = std::vector<Dim>(2)});
  }
  editor.import_domain(domain, 1);
}

void lower(Editor& editor, const Node& node) {
  Node gemm = node;
  gemm.op_type = "Gemm";
  gemm.domain.clear();
  gemm.erase("dtype");
  gemm.inputs.clear();
  for (const std::size_t operand : {0U, 1U}) {
    gemm.inputs.push_back(editor.compute_before(
        node, {.op_type = "DequantizeLinear", .inputs = {node.input(operand), node.input(3 + operand)}},
        node.input(operand) + "_restored"));
  }
  editor.replace(node, std::move(gemm));
}

}  // namespace

void use_gemm_float8(Editor& editor, std::size_t transposed) {
  rewrite_each(editor, match_float8,
               [&](Editor&, const QuantizedMatMul& matmul) { rewrite(editor, matmul, transposed); });
}

void lower_gemm_float8(Editor& editor) {
  rewrite_each(
      editor,
      [](const Editor&, const Node& node) {
        return node.op_type == "GemmFloat8" && node.domain == domain ? &node : nullptr;
      },
      lower);
}

}  // namespace onnxquant
