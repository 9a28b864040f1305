#include "model/ops/filters.h"

#include "model/ops/operators.h"
#include "model/ops/weights.h"

namespace onnxquant {

std::optional<Filters> filters_of(const GraphIndex& index, const Node& node) {
  const auto layout = role_of(node) == Role::weighted ? weight_layout(index, node) : std::nullopt;
  const Tensor* weight = index.float_constant(node.input(1));
  if (!layout || !layout->is_plain || !weight || node.integer("transA", 0) != 0) return std::nullopt;
  const Shape& shape = weight->shape();
  const std::int64_t groups = node.integer("group", 1);
  const bool is_matmul = has(node, Trait::matmul);
  if ((is_matmul ? shape.size() != 2 : shape.size() < 3) || groups < 1 || shape[0] % groups != 0) return std::nullopt;
  const bool outputs_first = has(node, Trait::convolution) || node.integer("transB", 0) != 0;
  const auto rows = static_cast<std::size_t>(shape[0] / groups);
  const auto columns = static_cast<std::size_t>(shape[1]);
  return Filters{.weight = weight,
                 .groups = static_cast<std::size_t>(groups),
                 .outputs = outputs_first ? rows : columns,
                 .inputs = outputs_first ? columns : rows,
                 .taps = element_count(std::span(shape).subspan(2)),
                 .outputs_first = outputs_first,
                 .trailing_axes = shape.size() - 2};
}

std::optional<Use> bias_of(const GraphIndex& index, const Node& node) {
  const auto filters = filters_of(index, node);
  if (!filters) return std::nullopt;
  if (has(node, Trait::bias_input)) {
    const bool is_plain =
        node.input(2).empty() ? node.real("beta", 1) == 1 : weight_layout(index, node)->bias.has_value();
    return is_plain ? std::optional(Use{&node, 2}) : std::nullopt;
  }
  const Node* sum = index.sole_consumer(node.output(0));
  if (!sum || !has(*sum, Trait::adds)) return std::nullopt;
  const std::size_t other = sum->input(0) == node.output(0) ? 1 : 0;
  const Tensor* bias = index.float_constant(sum->input(other));
  const bool is_row = bias && bias->rank() > 0 && bias->size() == filters->outputs &&
                      std::cmp_equal(bias->shape().back(), bias->size());
  return is_row ? std::optional(Use{sum, other}) : std::nullopt;
}

std::vector<Sweep> sweeps_of(const Node& node, const Shape& kernel, const Shape& shape) {
  const std::size_t axes = kernel.size();
  const auto strides = node.integers("strides", Shape(axes, 1));
  const auto dilations = node.integers("dilations", Shape(axes, 1));
  const auto pads = node.integers("pads", Shape(2 * axes));
  const std::string padding = node.text("auto_pad", "NOTSET");
  std::vector<Sweep> sweeps;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    Sweep& sweep = sweeps.emplace_back(Sweep{shape.at(2 + axis), kernel[axis], strides.at(axis), dilations.at(axis)});
    const std::int64_t reach = ((sweep.taps - 1) * sweep.dilation) + 1;
    std::int64_t both = pads.at(axis) + pads.at(axes + axis);
    sweep.first = -pads[axis];
    if (padding.starts_with("SAME")) {
      both = std::max<std::int64_t>(((sweep.size - 1) / sweep.stride * sweep.stride) + reach - sweep.size, 0);
      sweep.first = -(padding == "SAME_UPPER" ? both / 2 : (both + 1) / 2);
    }
    sweep.positions = sweep.size + both < reach ? 0 : ((sweep.size + both - reach) / sweep.stride) + 1;
  }
  return sweeps;
}

}  // namespace onnxquant
