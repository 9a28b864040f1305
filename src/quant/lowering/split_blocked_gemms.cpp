// Before: Gemm(x, DequantizeLinear(weight in blocks), b)
// After:  MatMul(x, DequantizeLinear(weight in blocks along axis 0)) + b
// Only that form becomes ONNX Runtime's MatMulNBits.

#include "quant/lowering/lowering.h"
#include "quant/lowering/matmuls.h"

namespace onnxquant {

void split_blocked_gemms(Editor& editor) {
  const auto match = [](const Editor& index, const Node& node) {
    const auto matmul = node.is("Gemm") ? match_matmul(index, node) : std::nullopt;
    return matmul && matmul->weight->integer("block_size", 0) > 0 ? matmul : std::nullopt;
  };
  rewrite_each(editor, match, as_matmul);
}

}  // namespace onnxquant
