#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Which input of a node is what.
struct WeightLayout {
  std::size_t weight = 1;
  std::optional<std::size_t> state_weight;  ///< A recurrent node's second weight.
  std::optional<std::size_t> activation;    ///< Empty for a lookup in an embedding table.
  std::optional<std::size_t> bias;          ///< A constant with one value for each output channel.
  std::optional<std::size_t> channel_axis;  ///< The weight's axis of output channels, where there is one.
  /// Whether this is an activation times a matrix or a filter bank, which is what integer kernels implement.
  bool is_plain = true;
  std::size_t inner_axis = 0;  ///< The weight's axis that is summed over.

  [[nodiscard]] std::vector<std::size_t> weights() const {
    return state_weight ? std::vector{weight, *state_weight} : std::vector{weight};
  }
};

/// Empty unless the node multiplies by a floating-point constant, or looks rows up in one.
std::optional<WeightLayout> weight_layout(const GraphIndex& index, const Node& node);

/// Whether input 2 of a product or a norm is a float32 constant that a kernel can add as int32, where its weight has
/// scales along `weight_axis`.
bool takes_integer_bias(const GraphIndex& index, const Node& node, std::optional<std::size_t> weight_axis);

/// The output channels of a Conv, ConvTranspose or Gemm with this weight; empty where its rank is wrong.
std::optional<std::int64_t> output_channels(const Node& node, const Tensor& weight);

}  // namespace onnxquant
