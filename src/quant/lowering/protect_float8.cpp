// Before: MatMul(DequantizeLinear(x), DequantizeLinear(W)) in float8;  Conv, Relu or MaxPool -> QuantizeLinear
// After:  Gemm of the same with a float bias, on x's rows;             Conv, Relu or MaxPool -> Sum -> QuantizeLinear
// ONNX Runtime up to at least 1.26 fuses the first forms into integer kernels, which then fail to load, and it drops
// the Relu as if float8 were unsigned. It leaves a Gemm with a float bias alone, and does not look through a Sum.

#include "model/ops/operators.h"
#include "quant/lowering/fusion_barrier.h"
#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

std::optional<QuantizedMatMul> match_fusable(const Editor& editor, const Node& node) {
  const auto matmul = match_matmul(editor, node);
  return matmul && is_floating(matmul->type) && input_quantizer(editor, node) && node.input(2).empty() ? matmul
                                                                                                       : std::nullopt;
}

void give_bias(Editor& editor, const QuantizedMatMul& matmul) {
  const Node& node = *matmul.node;
  const std::int64_t columns =
      editor.constant(matmul.weight->input(0))->shape()[node.integer("transB", 0) == 0 ? 1 : 0];
  Node quantizer = *input_quantizer(editor, node);
  const std::string rows = node.is("MatMul") ? as_rows(editor, node, quantizer.input(0), columns) : quantizer.input(0);
  Node gemm = node;
  if (rows != quantizer.input(0)) {
    Node dequantizer = *editor.producer(node.input(0));
    quantizer.inputs[0] = rows;
    dequantizer.inputs[0] = editor.compute_before(node, std::move(quantizer), rows + "_quantized");
    gemm.inputs[0] = editor.compute_before(node, std::move(dequantizer), rows + "_dequantized");
  }
  gemm.op_type = "Gemm";
  gemm.set_input(2, editor.add_constant(editor.graph_of(node), node.name + "_bias",
                                        Tensor::vector(std::vector(static_cast<std::size_t>(columns), 0.0F))));
  editor.replace(node, std::move(gemm));
}

const Node* match_float8_quantizer(const Editor& editor, const Node& node) {
  if (!node.is("QuantizeLinear") || !is_floating(editor.type(node.input(2)).element)) return nullptr;
  const Node* producer = editor.producer(node.input(0));
  // The runtime removes an Identity or a Dropout first, and does not move a quantizer across a Flatten.
  return producer && role_of(*producer) != Role::other && !producer->is("Flatten") ? &node : nullptr;
}

void protect_quantizer(Editor& editor, const Node& node) {
  insert_fusion_barrier(editor, node, 0, node.input(0) + "_unfused");
}

}  // namespace

void protect_float8(Editor& editor) {
  rewrite_each(editor, match_fusable, give_bias);
  rewrite_each(editor, match_float8_quantizer, protect_quantizer);
}

}  // namespace onnxquant
