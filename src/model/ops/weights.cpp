#include "model/ops/weights.h"

#include <set>

#include "base/formatting/text.h"
#include "model/ops/operators.h"

namespace onnxquant {
namespace {

const Tensor* floating_constant(const GraphIndex& index, const std::string& name) {
  const Tensor* tensor = index.constant(name);
  return tensor && is_floating(tensor->type()) && tensor->size() > 0 ? tensor : nullptr;
}

std::optional<WeightLayout> embedding_layout(const GraphIndex& index, const Node& node) {
  const Tensor* table = floating_constant(index, node.input(0));
  if (!table || table->rank() < 2 || index.constant(node.input(1))) return std::nullopt;
  const std::int64_t axis = node.integer("axis", 0);
  if (axis == -1 || std::cmp_equal(axis, table->rank() - 1)) return WeightLayout{.weight = 0, .is_plain = false};
  return WeightLayout{.weight = 0, .channel_axis = table->rank() - 1, .is_plain = false};
}

// Returns the last axis of an Einsum's operand that is not summed over.
std::optional<std::size_t> kept_axis(const Node& einsum, std::size_t input, std::size_t rank) {
  std::string equation = einsum.text("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::vector<std::string> operands = split(equation.substr(0, arrow), ',');
  if (arrow == std::string::npos || input >= operands.size() || operands[input].size() != rank) return rank - 1;
  const std::size_t axis = operands[input].find_last_of(equation.substr(arrow + 2));
  return axis == std::string::npos ? std::nullopt : std::optional(axis);
}

std::optional<WeightLayout> other_layout(const GraphIndex& index, const Node& node) {
  std::vector<std::size_t> weights;
  std::size_t rank = 0;
  for (const std::size_t input : operator_of(node).weight_inputs) {
    const Tensor* weight = floating_constant(index, node.input(input));
    if (!weight || weight->rank() < 2 || weight->size() < smallest_table || (rank > 0 && weight->rank() != rank))
      continue;
    rank = weight->rank();
    weights.push_back(input);
  }
  const auto activation = std::ranges::find_if(
      node.inputs, [&](const std::string& name) { return !name.empty() && !index.constant(name); });
  if (weights.empty() || activation == node.inputs.end()) return std::nullopt;
  WeightLayout layout{.weight = weights.front(),
                      .further_weights = {weights.begin() + 1, weights.end()},
                      .activation = static_cast<std::size_t>(activation - node.inputs.begin()),
                      .channel_axis = rank - (node.integer("transB", 0) != 0 ? 2 : 1),
                      .is_plain = false};
  if (node.op_type.ends_with("Conv")) layout.channel_axis = 0;
  if (node.is("Einsum")) layout.channel_axis = kept_axis(node, layout.weight, rank);
  return layout;
}

bool looks_transposed(const Tensor& left, const Tensor& right) {
  constexpr std::size_t probes = 64;
  if (left.shape() != Shape{right.shape()[1], right.shape()[0]}) return false;
  const auto rows = static_cast<std::size_t>(left.shape()[0]);
  const auto columns = static_cast<std::size_t>(left.shape()[1]);
  for (std::size_t at = 0; at < probes; ++at) {
    const std::size_t row = at * rows / probes;
    const std::size_t column = (at * 7) % columns;
    if (left.values<float>()[(row * columns) + column] != right.values<float>()[(column * rows) + row]) return false;
  }
  return true;
}

// Both weights have the axes (direction, gate * hidden unit, input).
std::optional<WeightLayout> recurrent_layout(const GraphIndex& index, const Node& node) {
  for (const std::size_t input : {1U, 2U}) {
    const Tensor* weight = floating_constant(index, node.input(input));
    if (!weight || weight->rank() != 3) return std::nullopt;
  }
  return WeightLayout{
      .weight = 1, .further_weights = {2}, .activation = 0, .channel_axis = 1, .is_plain = false, .inner_axis = 2};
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

// Returns the Expand that repeats the scales of blocks, if a Reshape and perhaps a Slice make `name` of its result.
const Node* spreader_of(const GraphIndex& index, const std::string& name) {
  const Node* cut = index.producer(name, "Slice");
  const Node* joined = index.producer(cut ? cut->input(0) : name, "Reshape");
  const Node* spread = joined ? index.producer(joined->input(0), "Expand") : nullptr;
  const Tensor* repeats = spread ? index.constant(spread->input(1)) : nullptr;
  return repeats && repeats->type() == ElementType::int64 && repeats->size() > 1 ? spread : nullptr;
}

std::size_t inner_axis(const Node& node, const Tensor& weight) {
  if (weight.rank() < 2 || has(node, Trait::transposed_convolution)) return 0;
  return has(node, Trait::convolution) || node.integer("transB", 0) != 0 ? 1 : weight.rank() - 2;
}

}  // namespace

std::optional<WeightLayout> weight_layout(const GraphIndex& index, const Node& node) {
  if (has(node, Trait::looks_up)) return embedding_layout(index, node);
  if (has(node, Trait::other_weights)) return other_layout(index, node);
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

HashMap<std::string, std::string> find_tied_weights(const GraphIndex& index) {
  const auto matrix_at = [&](const std::string& name) {
    const Tensor* matrix = index.float_constant(name);
    return matrix && matrix->rank() == 2 && matrix->size() >= smallest_table ? matrix : nullptr;
  };
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  std::set<std::string> tables;
  for (const Node* node : nodes) {
    if (has(*node, Trait::looks_up) && node->integer("axis", 0) == 0 && matrix_at(node->input(0)))
      tables.insert(node->input(0));
  }
  HashMap<std::string, std::string> tied;
  for (const Node* node : nodes) {
    const Tensor* weight = has(*node, Trait::matmul) ? matrix_at(node->input(1)) : nullptr;
    for (auto table = tables.begin(); weight && table != tables.end(); ++table) {
      const bool is_same = node->integer("transB", 0) != 0 ? *weight == *matrix_at(*table)
                                                           : looks_transposed(*weight, *matrix_at(*table));
      if (is_same) tied.try_emplace(node->input(1), *table);
    }
  }
  return tied;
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
  if (const Node* widening = index.producer(cast->input(0), "Cast")) cast = widening;
  const auto operand = [&](const Node& node) {
    const Node* spread = spreader_of(index, node.input(1));
    return index.float_constant(spread ? spread->input(0) : node.input(1));
  };
  FoldedWeight weight{index.constant(cast->input(0)), operand(*product), difference ? operand(*difference) : nullptr};
  const bool is_whole = weight.values && weight.scale && (weight.zero_point || !difference);
  if (!is_whole || !is_integer(weight.values->type())) return std::nullopt;

  const Shape& shape = weight.scale->shape();
  weight.axis = std::ranges::max_element(shape) - shape.end();
  if (const Node* spread = spreader_of(index, product->input(1))) {
    const std::span repeats = index.constant(spread->input(1))->values<std::int64_t>();
    const auto block = std::ranges::max_element(repeats);
    weight.axis = block - repeats.begin() - 1;
    weight.block_size = *block;
  } else if (std::ranges::count(shape, 1) + 1 < std::ssize(shape) && shape.size() == weight.values->rank()) {
    // One block spans the whole axis.
    const auto [own, whole] = std::ranges::mismatch(shape, weight.values->shape());
    weight.axis = own - shape.begin();
    weight.block_size = own == shape.end() ? 0 : *whole;
  }
  return weight;
}

std::optional<std::int64_t> output_channels(const Node& node, const Tensor& weight) {
  if (has(node, Trait::transposed_convolution) && weight.rank() > 2)
    return weight.shape()[1] * node.integer("group", 1);
  const auto axis = channel_axis(node, weight);
  return axis ? std::optional(weight.shape()[*axis]) : std::nullopt;
}

}  // namespace onnxquant
