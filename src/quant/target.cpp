#include "quant/target.h"

namespace onnxquant {

const Target& cpu_target() {
  // Softmax has a kernel too, but 256 levels lose the small probabilities.
  static const Target target{
      .weighted = {{"Conv", Needs::input_and_output},
                   {"ConvTranspose", Needs::nothing_helps},
                   {"Gemm", Needs::input},
                   {"MatMul", Needs::input}},
      .keeps_codes = {"DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "MaxPool", "Reshape", "Resize",
                      "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"},
      .integer_kernels = {"Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid"},
  };
  return target;
}

}  // namespace onnxquant
