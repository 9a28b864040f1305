#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>

#include "graph/index.h"

// What operators mean, whatever runs them.
namespace onnxquant {

enum class Role {
  other,
  weighted,      ///< Multiplies an activation by a weight.
  recurrent,     ///< Multiplies a sequence and its own state by weights.
  moves_values,  ///< Each output element is one of the first input's, so rounding before or after it is the same.
  interpolates,  ///< Each output element lies between some of the first input's.
  clamps,        ///< Limits the first input to an interval.
  joins,         ///< Each output element is one of any input's.
  reads_shape,   ///< Does not look at values.
  draws_random,  ///< Gives other values in each run.
};

Role role_of(const Node& node);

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

struct Interval {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  [[nodiscard]] bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] Interval joined(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// What a Relu or a Clip lets through; empty for other nodes, and where the limits are computed.
std::optional<Interval> clamp_interval(const GraphIndex& index, const Node& node);

}  // namespace onnxquant
