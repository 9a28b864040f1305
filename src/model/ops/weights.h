#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Says which inputs of a node are its weight, activation and bias, and what the axes of the weight mean.
struct WeightLayout {
  std::size_t weight = 1;
  std::vector<std::size_t> further_weights;  ///< Such as a recurrent node's second one. All have the same rank.
  std::optional<std::size_t> activation;     ///< Empty for a lookup in an embedding table.
  std::optional<std::size_t> bias;           ///< Set if the bias is a constant with a value for each output channel.
  std::optional<std::size_t> channel_axis;   ///< The weight's axis of output channels, where there is one.
  /// Whether the node multiplies an activation by a matrix or a filter bank, which is what integer kernels implement.
  bool is_plain = true;
  std::size_t inner_axis = 0;  ///< The weight's axis that is summed over.

  [[nodiscard]] std::vector<std::size_t> weights() const {
    std::vector all{weight};
    all.insert(all.end(), further_weights.begin(), further_weights.end());
    return all;
  }
};

/// Quantizing a smaller table, or such a weight of an operator without an integer kernel, is not worth the error.
inline constexpr std::size_t smallest_table = 1024;

/// Returns nullopt unless the node multiplies by a floating-point constant, or looks up rows in one.
std::optional<WeightLayout> weight_layout(const GraphIndex& index, const Node& node);

/// Returns the MatMul and Gemm weights that are also an embedding table, as it is or transposed, each with that table.
/// Of a transposed one, it compares only some values.
HashMap<std::string, std::string> find_tied_weights(const GraphIndex& index);

/// Whether input 2 of a Conv, ConvTranspose, Gemm or normalization is a float32 bias that a kernel can add as int32,
/// given that the weight has scales along `weight_axis`, or a single scale if that is empty.
bool takes_integer_bias(const GraphIndex& index, const Node& node, std::optional<std::size_t> weight_axis);

/// A quantized weight that the graph restores as (Cast(values) - zero_point) * scale. Runtimes fold that into a float
/// constant when they load the model, which they do not do for a DequantizeLinear.
struct FoldedWeight {
  const Tensor* values = nullptr;
  const Tensor* scale = nullptr;       ///< It has one element, one for each index of `axis`, or one for each block.
  const Tensor* zero_point = nullptr;  ///< It is float32, and null if it is 0.
  std::int64_t axis = 0;
  std::int64_t block_size = 0;  ///< If there are several blocks, an Expand spreads their scales along `axis`.
};

/// Returns the parts of the tensor `name`, if it is such a weight.
std::optional<FoldedWeight> folded_weight(const GraphIndex& index, const std::string& name);

/// Counts the output channels of a Conv, ConvTranspose or Gemm with this weight, or returns nullopt for a wrong rank.
std::optional<std::int64_t> output_channels(const Node& node, const Tensor& weight);

}  // namespace onnxquant
