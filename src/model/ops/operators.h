#pragma once

#include <algorithm>

#include "model/graph/model.h"

namespace onnxquant {

// The operator table: what each operator means, whichever runtime executes it. Placement, the accuracy methods and
// emission ask this table instead of comparing names. What a runtime can fuse is in quant/targets/target.cpp.

/// The domain of the operators that ONNX Runtime adds to ONNX.
inline constexpr std::string_view runtime_domain = "com.microsoft";

/// How an operator's output relates to its inputs.
enum class Role {
  other,
  weighted,      ///< Multiplies an activation by a weight.
  recurrent,     ///< Multiplies a sequence and its own state by weights.
  moves_values,  ///< Each output element is one of the first input's, so rounding before or after it is the same.
  interpolates,  ///< Each output element lies between some of the first input's.
  clamps,        ///< Limits the first input to an interval.
  joins,         ///< Each output element is one of any input's.
  reads_shape,   ///< Reads only the shape of its input, and not its values.
  draws_random,  ///< Gives different values in each run.
};

/// Further facts about an operator. It may have any number of them.
enum class Trait : unsigned {
  none = 0,
  convolution = 1U << 0U,             ///< Its weight has the axes (outputs, inputs of a group, kernel...).
  transposed_convolution = 1U << 1U,  ///< Its weight has the axes (inputs, outputs of a group, kernel...).
  matmul = 1U << 2U,                  ///< A matrix multiplication, of which either operand may be the weight.
  bias_input = 1U << 3U,              ///< Its third input is an optional bias.
  other_weights = 1U << 4U,           ///< It has weights that can be stored quantized, but it computes in float.
  integer_kernel = 1U << 5U,          ///< It multiplies by quantized weights without dequantizing them first.
  looks_up = 1U << 6U,                ///< Its first input may be an embedding table.
  takes_apart = 1U << 7U,             ///< An output holds only a part of the first input.
  adds = 1U << 8U,                    ///< It adds two operands, as a residual connection or a bias does.
  multiplies = 1U << 9U,              ///< It multiplies two operands element by element.
  converts = 1U << 10U,               ///< It changes the element type.
  scales_channels = 1U << 11U,        ///< It normalizes, with a scale and a bias for each index of axis 1.
  scales_last_axis = 1U << 12U,       ///< It normalizes, with a scale and a bias for each index of the last axis.
  integer_scale = 1U << 13U,          ///< It is a normalization that can take a quantized scale and an int32 bias.
  periodic = 1U << 14U,               ///< Its input is an angle.
  exact_inputs = 1U << 15U,           ///< A small error in any input can change the result a lot.
  exact_parameters = 1U << 16U,       ///< A small error in any input but the first can change the result a lot.
  passes_errors = 1U << 17U,          ///< If its output must be exact, so must its inputs.
  passes_masks = 1U << 18U,           ///< A huge negative value in an input is still there in the output.
  gives_indices = 1U << 19U,          ///< Its output holds the positions of values, and not the values.
  linear = 1U << 20U,                 ///< Its output is linear in each input.
  gives_magnitudes = 1U << 21U,       ///< It squares values, or drops their sign.
  fails_at_zero = 1U << 22U,          ///< Its result is infinite for an input of zero.
  ranks_rows = 1U << 23U,             ///< It lists the best rows in the order of their scores.
  sized_by_inputs = 1U << 24U,        ///< The values of any input decide the size of its output.
  sized_by_parameters = 1U << 25U,    ///< The values of any input but the first decide the size of its output.
  takes_coordinates = 1U << 26U,      ///< Its second input holds the positions at which it samples its first.
  keeps_shape = 1U << 27U,            ///< ONNX has no schema for it, and its output has the shape of its first input.
  takes_positions = 1U << 28U,        ///< Its constant matrices are tables of positions or masks, and not weights.
  removes_level = 1U << 29U,          ///< Scaling its first input does not change its output.
  sums_axes = 1U << 30U,              ///< Its result grows with the length of the axes that it reduces.
  pointwise = 1U << 31U,              ///< Each output element depends only on the input elements at its position.
};

constexpr Trait operator|(Trait left, Trait right) {
  return static_cast<Trait>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

/// How a per-channel scale factor propagates through an operator. quant/algorithms/ has a rule for each kind.
enum class ChannelFlow {
  blocked,
  elementwise,
  pool,
  reduce,
  reshape,
  gather,
  pad,
  resize,
  slice,
  split,
  transpose,
  concat,
  sum,
  scale
};

struct Operator {
  Role role = Role::other;
  ChannelFlow channels = ChannelFlow::blocked;
  Trait traits = Trait::none;
  /// How many leading inputs hold data, as opposed to parameters such as limits or paddings. 0 means all of them.
  std::size_t data_inputs = 0;
  /// For an operator with `Trait::other_weights`, the inputs that may hold them.
  std::vector<std::size_t> weight_inputs;
};

/// Looks a node up in the table. An operator that is not listed gets the defaults, which assume nothing about it.
const Operator& operator_of(const Node& node);

/// Whether the node makes random values. A Dropout does not count, since it passes its input on in inference.
inline bool is_random_generator(const Node& node) {
  return operator_of(node).role == Role::draws_random && !node.is("Dropout");
}

inline bool has_random_generator(const Graph& graph) {
  return std::ranges::any_of(all_nodes(graph), [](const Node* node) { return is_random_generator(*node); });
}

/// Returns the role from the table, corrected for attributes that change it, such as a Resize's mode.
Role role_of(const Node& node);

/// Whether the node's operator has any of `traits`.
inline bool has(const Node& node, Trait traits) {
  return (static_cast<unsigned>(operator_of(node).traits) & static_cast<unsigned>(traits)) != 0;
}

/// Whether a constant matrix among the node's inputs may be a weight, of a kind that no integer kernel reads.
inline bool may_have_other_weights(const Node& node) {
  return has(node, Trait::other_weights) ||
         (!node.is_standard() && !has(node, Trait::takes_positions | Trait::integer_kernel));
}

/// Whether the node is a normalization that multiplies each channel by its second input, and adds its third.
inline bool is_norm(const Node& node) { return has(node, Trait::scales_channels | Trait::scales_last_axis); }

/// Whether the node is an AveragePool that ONNX Runtime's integer kernel gets wrong. That kernel ignores dilations, and
/// divides a last window that hangs over the edge by its whole size.
inline bool is_misread_pool(const Node& node) {
  const bool may_hang = node.integer("ceil_mode", 0) != 0 && node.integer("count_include_pad", 0) != 0;
  return node.is("AveragePool") && (may_hang || !node.integers("dilations").empty());
}

/// Whether each of the node's output values is an input value or a limit, so that it adds no rounding of its own.
inline bool only_selects_values(const Node& node) {
  const Role role = role_of(node);
  return role == Role::moves_values || role == Role::clamps || role == Role::joins;
}

}  // namespace onnxquant
