#include "model/ops/weights.h"

#include "model/ops/operators.h"

namespace onnxquant {
namespace {

const Tensor* floating_constant(const GraphIndex& index, const std::string& name) {
  const Tensor* tensor = index.constant(name);
  return tensor && is_floating(tensor->type()) && tensor->size() > 0 ? tensor : nullptr;
}

std::optional<WeightLayout> embedding_layout(const GraphIndex& index, const Node& node) {
  const Tensor* table = floating_constant(index, node.input(0));
  if (!table || table->rank() != 2 || node.integer("axis", 0) != 0 || index.constant(node.input(1)))
    return std::nullopt;
  return WeightLayout{.weight = 0, .channel_axis = 1, .is_plain = false};
}

// Both weights have the axes (direction, gate * hidden unit, input).
std::optional<WeightLayout> recurrent_layout(const GraphIndex& index, const Node& node) {
  for (const std::size_t input : {1U, 2U}) {
    const Tensor* weight = floating_constant(index, node.input(input));
    if (!weight || weight->rank() != 3) return std::nullopt;
  }
  return WeightLayout{
      .weight = 1, .state_weight = 2, .activation = 0, .channel_axis = 1, .is_plain = false, .inner_axis = 2};
}

std::optional<WeightLayout> left_layout(const GraphIndex& index, const Node& node) {
  const Tensor* weight = has(node, Trait::matmul) ? floating_constant(index, node.input(0)) : nullptr;
  if (!weight || weight->rank() == 0) return std::nullopt;
  WeightLayout layout{.weight = 0, .activation = 1, .is_plain = false, .inner_axis = weight->rank() - 1};
  if (weight->rank() > 1) layout.channel_axis = weight->rank() - 2;
  if (weight->rank() == 2 && node.integer("transA", 0) != 0) std::swap(*layout.channel_axis, layout.inner_axis);
  return layout;
}

std::optional<std::size_t> channel_axis(const Node& node, const Tensor& weight) {
  if (has(node, Trait::convolution)) return weight.rank() > 2 ? std::optional<std::size_t>(0) : std::nullopt;
  // A ConvTranspose's axis 1 has the output channels of one group. In a depthwise one, axis 0 has all of them.
  if (has(node, Trait::transposed_convolution)) {
    if (weight.rank() <= 2) return std::nullopt;
    return weight.shape()[1] == 1 && node.integer("group", 1) == weight.shape()[0] && weight.shape()[0] > 1 ? 0 : 1;
  }
  if (weight.rank() < 2) return std::nullopt;
  return node.integer("transB", 0) == 0 ? weight.rank() - 1 : 0;
}

std::size_t inner_axis(const Node& node, const Tensor& weight) {
  if (weight.rank() < 2 || has(node, Trait::transposed_convolution)) return 0;
  return has(node, Trait::convolution) || node.integer("transB", 0) != 0 ? 1 : weight.rank() - 2;
}

}  // namespace

std::optional<WeightLayout> weight_layout(const GraphIndex& index, const Node& node) {
  if (has(node, Trait::looks_up)) return embedding_layout(index, node);
  if (role_of(node) == Role::recurrent) return recurrent_layout(index, node);
  if (role_of(node) != Role::weighted) return std::nullopt;

  const Tensor* weight = floating_constant(index, node.input(1));
  if (weight == nullptr) return left_layout(index, node);
  if (weight->rank() == 0) return std::nullopt;
  WeightLayout layout{.weight = 1,
                      .activation = 0,
                      .channel_axis = channel_axis(node, *weight),
                      .inner_axis = inner_axis(node, *weight)};
  layout.is_plain = !index.constant(node.input(0)) && (!node.is("MatMul") || weight->rank() == 2);

  const Tensor* bias = index.float_constant(node.input(2));
  const bool unscaled = node.real("alpha", 1) == 1 && node.real("beta", 1) == 1;
  if (bias && unscaled && bias->rank() == 1 && bias->shape()[0] == output_channels(node, *weight)) layout.bias = 2;
  return layout;
}

bool takes_integer_bias(const GraphIndex& index, const Node& node, std::optional<std::size_t> weight_axis) {
  if (has(node, Trait::integer_scale)) {
    return !weight_axis && index.float_constant(node.input(1)) && index.float_constant(node.input(2));
  }
  const auto layout = weight_layout(index, node);
  if (!layout || !layout->bias) return false;
  return !weight_axis || (weight_axis == layout->channel_axis && index.constant(node.input(1))->shape()[*weight_axis] ==
                                                                     index.constant(node.input(2))->shape()[0]);
}

std::optional<FoldedWeight> folded_weight(const GraphIndex& index, const std::string& name) {
  const Node* product = index.producer(name, "Mul");
  if (!product) return std::nullopt;
  const Node* difference = index.producer(product->input(0), "Sub");
  const Node* cast = index.producer((difference ? difference : product)->input(0), "Cast");
  if (!cast) return std::nullopt;
  const FoldedWeight weight{index.constant(cast->input(0)), index.float_constant(product->input(1)),
                            difference ? index.float_constant(difference->input(1)) : nullptr};
  const bool is_whole = weight.values && weight.scale && (weight.zero_point || !difference);
  return is_whole && is_integer(weight.values->type()) ? std::optional(weight) : std::nullopt;
}

std::optional<std::int64_t> output_channels(const Node& node, const Tensor& weight) {
  if (has(node, Trait::transposed_convolution) && weight.rank() > 2)
    return weight.shape()[1] * node.integer("group", 1);
  const auto axis = channel_axis(node, weight);
  return axis ? std::optional(weight.shape()[*axis]) : std::nullopt;
}

}  // namespace onnxquant
