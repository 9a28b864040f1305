// Before: Gemm(x, DequantizeLinear(weight in blocks), b)
// After:  MatMul(x, DequantizeLinear(weight in blocks along axis 0)) + b
// Only that form becomes ONNX Runtime's MatMulNBits.

#include "lowering/lowering.h"
#include "lowering/products.h"

namespace onnxquant {

void split_blocked_gemms(Editor& editor) {
  const auto match = [](const Editor& index, const Node& node) {
    const auto product = node.is("Gemm") ? match_product(index, node) : std::nullopt;
    return product && product->weight->integer("block_size", 0) > 0 ? product : std::nullopt;
  };
  rewrite_each(editor, match, as_matmul);
}

}  // namespace onnxquant
