// Before: y = MatMul(x, DequantizeLinear(W, w_scale, w_zero)), with an 8-bit W and x in float; likewise Gemm
// After:  q, scale, zero = DynamicQuantizeLinear(x);  y = Cast(MatMulInteger(q, W, zero, w_zero)) * (scale * w_scale)
// ONNX Runtime fuses this into one kernel.

#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

std::optional<QuantizedMatMul> match_dynamic(const Editor& editor, const Node& node) {
  const auto matmul = match_matmul(editor, node);
  if (!matmul || !is_integer(matmul->type) || traits(matmul->type).bits != 8) return std::nullopt;
  const Tensor& scale = *editor.constant(matmul->weight->input(1));
  const bool by_column = scale.rank() == 1 && matmul->weight->integer("axis", 1) == 1 - node.integer("transB", 0);
  const bool fits = scale.type() == ElementType::float32 && (scale.rank() == 0 || by_column);
  // An input that is quantized with one scale already needs nothing. The rows of a table may have many.
  const Node* source = editor.producer(node.input(0), "DequantizeLinear");
  return fits && (!source || editor.rank(source->input(1)) != 0U) ? matmul : std::nullopt;
}

}  // namespace

void quantize_inputs_at_run_time(Editor& editor) {
  std::map<std::pair<const Graph*, std::string>, const Node*> quantizers;
  rewrite_each(editor, match_dynamic, [&](Editor&, const QuantizedMatMul& found) {
    const auto [node, weight, type] = as_matmul(editor, found);
    const std::string x = node->input(0);
    const std::string y = node->output(0);
    const Node*& quantizer = quantizers[{&editor.graph_of(*node), x}];
    if (quantizer == nullptr) {
      quantizer = &editor.insert_before(
          *node, {.op_type = "DynamicQuantizeLinear",
                  .inputs = {x},
                  .outputs = {editor.fresh_name(x + "_quantized"), editor.fresh_name(x + "_scale"),
                              editor.fresh_name(x + "_zero_point")}});
    }
    const std::string scale = editor.compute_before(
        *node, {.op_type = "Mul", .inputs = {quantizer->output(1), weight->input(1)}}, y + "_scale");
    const std::string sums = editor.fresh_name(y + "_sums");
    Node cast = cast_node(sums, editor.fresh_name(y + "_unscaled"), ElementType::float32);
    editor.replace(*node, {.op_type = "MatMulInteger",
                           .inputs = {quantizer->output(0), weight->input(0), quantizer->output(2), weight->input(2)},
                           .outputs = {sums},
                           .name = node->name,
                           .rest = node->rest});
    const Node& widened = editor.insert_after(*node, std::move(cast));
    editor.insert_after(widened, {.op_type = "Mul", .inputs = {widened.output(0), scale}, .outputs = {y}});
  });
}

}  // namespace onnxquant
