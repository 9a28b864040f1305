// Before: y = Gemm(DequantizeLinear(x), DequantizeLinear(W), float bias)
// After:  y = Gemm(DequantizeLinear(x), DequantizeLinear(W)) + bias
// ONNX Runtime has no integer kernel for the first. With an int32 bias it has, but then OpenCV 5 fails if the output is
// quantized, and OpenCV 4 is wrong for more than one row.

#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {
namespace {

const Node* match_float_bias(const Editor& editor, const Node& node) {
  if (!node.is("Gemm") || !editor.producer(node.input(0), "DequantizeLinear")) return nullptr;
  const auto matmul = match_matmul(editor, node);
  return matmul && is_integer(matmul->type) && editor.float_constant(node.input(2)) ? &node : nullptr;
}

void split_bias_as_row(Editor& editor, const Node& gemm) {
  // OpenCV 4 takes a vector for a column.
  if (const Tensor bias = *editor.constant(gemm.input(2)); bias.rank() == 1)
    editor.set_constant_input(gemm, 2, gemm.input(2) + "_row", Tensor(bias.type(), {1, bias.shape()[0]}, bias.data()));
  split_off_bias(editor, gemm);
  // Neither OpenCV nor OpenVINO takes an empty name for an omitted input here.
  Node unbiased = gemm;
  unbiased.inputs.resize(2);
  editor.replace(gemm, std::move(unbiased));
}

}  // namespace

void split_gemm_biases(Editor& editor) { rewrite_each(editor, match_float_bias, split_bias_as_row); }

}  // namespace onnxquant
