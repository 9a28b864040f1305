#include "ops/roles.h"

#include <string_view>
#include <unordered_map>

namespace onnxquant {
namespace {

const std::unordered_map<std::string_view, Role>& roles() {
  using enum Role;
  static const std::unordered_map<std::string_view, Role> table{
      {"Conv", weighted},
      {"ConvTranspose", weighted},
      {"Gemm", weighted},
      {"MatMul", weighted},
      {"GRU", recurrent},
      {"LSTM", recurrent},
      {"RNN", recurrent},
      {"DepthToSpace", moves_values},
      {"Expand", moves_values},
      {"Flatten", moves_values},
      {"Gather", moves_values},
      {"GatherElements", moves_values},
      {"GlobalMaxPool", moves_values},
      {"Identity", moves_values},
      {"MaxPool", moves_values},
      {"Reshape", moves_values},
      {"Slice", moves_values},
      {"SpaceToDepth", moves_values},
      {"Split", moves_values},
      {"Squeeze", moves_values},
      {"Tile", moves_values},
      {"Transpose", moves_values},
      {"Unsqueeze", moves_values},
      {"Clip", clamps},
      {"Relu", clamps},
      {"Concat", joins},
      {"Shape", reads_shape},
      {"Size", reads_shape},
      {"Bernoulli", draws_random},
      {"Dropout", draws_random},
      {"Multinomial", draws_random},
      {"RandomNormal", draws_random},
      {"RandomNormalLike", draws_random},
      {"RandomUniform", draws_random},
      {"RandomUniformLike", draws_random},
  };
  return table;
}

Role resize_role(const Node& node) {
  if (node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize") return Role::other;
  const std::string mode = node.text("mode", "nearest");
  if (mode == "nearest") return Role::moves_values;
  return mode == "linear" ? Role::interpolates : Role::other;
}

const Tensor* floating_constant(const GraphIndex& index, const std::string& name) {
  const Tensor* tensor = index.constant(name);
  return tensor && is_floating(tensor->type()) && tensor->size() > 0 ? tensor : nullptr;
}

std::optional<WeightLayout> embedding_layout(const GraphIndex& index, const Node& node) {
  const Tensor* table = floating_constant(index, node.input(0));
  if (!table || table->rank() != 2 || node.integer("axis", 0) != 0 || index.constant(node.input(1)))
    return std::nullopt;
  return WeightLayout{.weight = 0, .is_plain = false};
}

std::optional<std::size_t> channel_axis(const Node& node, const Tensor& weight) {
  if (node.is("Conv")) return weight.rank() > 2 ? std::optional<std::size_t>(0) : std::nullopt;
  // With groups, a ConvTranspose's second axis holds the channels of one group only.
  if (node.is("ConvTranspose")) {
    return weight.rank() > 2 && node.integer("group", 1) == 1 ? std::optional<std::size_t>(1) : std::nullopt;
  }
  if (weight.rank() != 2) return std::nullopt;
  return node.integer("transB", 0) == 0 ? 1 : 0;
}

}  // namespace

Role role_of(const Node& node) {
  if (!node.is_standard()) return Role::other;
  if (node.op_type == "Resize") return resize_role(node);
  if (node.op_type == "MaxPool" && !node.output(1).empty()) return Role::other;
  const auto found = roles().find(node.op_type);
  return found == roles().end() ? Role::other : found->second;
}

std::optional<WeightLayout> weight_layout(const GraphIndex& index, const Node& node) {
  if (node.is("Gather")) return embedding_layout(index, node);
  if (role_of(node) != Role::weighted) return std::nullopt;

  const Tensor* weight = floating_constant(index, node.input(1));
  if (weight == nullptr) {
    const bool on_the_left = (node.is("MatMul") || node.is("Gemm")) && floating_constant(index, node.input(0));
    if (!on_the_left) return std::nullopt;
    return WeightLayout{.weight = 0, .activation = 1, .is_plain = false};
  }
  WeightLayout layout{.weight = 1, .activation = 0, .channel_axis = channel_axis(node, *weight)};
  layout.is_plain = !index.constant(node.input(0)) && (!node.is("MatMul") || weight->rank() == 2);

  const Tensor* bias = index.float_constant(node.input(2));
  const bool unscaled = node.real("alpha", 1) == 1 && node.real("beta", 1) == 1;
  if (bias && unscaled && bias->rank() == 1 && bias->shape()[0] == output_channels(node, *weight)) layout.bias = 2;
  return layout;
}

std::optional<std::int64_t> output_channels(const Node& node, const Tensor& weight) {
  if (node.is("ConvTranspose") && weight.rank() > 2) return weight.shape()[1] * node.integer("group", 1);
  const auto axis = channel_axis(node, weight);
  return axis ? std::optional(weight.shape()[*axis]) : std::nullopt;
}

std::optional<Interval> clamp_interval(const GraphIndex& index, const Node& node) {
  if (node.is("Relu")) return Interval{.low = 0};
  if (!node.is("Clip")) return std::nullopt;
  Interval interval;
  for (const std::size_t input : {1U, 2U}) {
    if (node.input(input).empty()) continue;
    const Tensor* limit = index.float_constant(node.input(input));
    if (!limit || limit->size() != 1) return std::nullopt;
    (input == 1 ? interval.low : interval.high) = limit->values<float>()[0];
  }
  return interval.low <= interval.high ? std::optional(interval) : std::nullopt;
}

}  // namespace onnxquant
