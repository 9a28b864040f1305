#include "quant/algorithms/channel_map.h"

#include <algorithm>

#include "model/ops/operators.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Maps = std::optional<std::vector<ChannelMap>>;

// A node with the channel map of its first input. Axes are counted from the back here, so that 0 is the last.
struct Step {
  const GraphIndex* index;
  const Node* node;
  const ChannelMap* input;

  [[nodiscard]] Maps same() const { return std::vector(node->outputs.size(), *input); }
  [[nodiscard]] bool holds(std::size_t axis) const {
    return axis >= input->trailing_axes && axis < input->trailing_axes + input->sizes.size();
  }
  [[nodiscard]] std::size_t position(std::size_t axis) const {
    return input->sizes.size() - 1 - (axis - input->trailing_axes);
  }

  [[nodiscard]] std::optional<std::size_t> from_back(std::int64_t axis) const {
    const auto rank = index->rank(node->input(0));
    if (axis < 0) return static_cast<std::size_t>(-axis - 1);
    return rank && std::cmp_less(axis, *rank) ? std::optional(*rank - 1 - static_cast<std::size_t>(axis))
                                              : std::nullopt;
  }

  [[nodiscard]] std::optional<Shape> numbers(std::size_t at) const {
    const Tensor* tensor = index->constant(node->input(at));
    return tensor && is_integer(tensor->type()) ? std::optional(to_integers(*tensor)) : std::nullopt;
  }

  // Returns a tensor's dimensions with the last axis first, and with -1 for a dynamic one.
  [[nodiscard]] Shape sizes_of(const std::string& tensor) const {
    Shape sizes;
    for (const Dim& dim : index->type(tensor).shape.value_or(std::vector<Dim>{})) sizes.insert(sizes.begin(), dim.size);
    return sizes;
  }
};

ChannelMap taken(const ChannelMap& map, std::size_t position, std::span<const std::int64_t> picks) {
  ChannelMap result{.sizes = map.sizes, .trailing_axes = map.trailing_axes};
  const auto length = static_cast<std::size_t>(std::exchange(result.sizes[position], std::ssize(picks)));
  const std::size_t inner = element_count(std::span(map.sizes).subspan(position + 1));
  for (auto rest = std::span(map.channels); !rest.empty(); rest = rest.subspan(length * inner)) {
    for (const std::int64_t pick : picks)
      std::ranges::copy(rest.subspan(static_cast<std::size_t>(pick) * inner, inner),
                        std::back_inserter(result.channels));
  }
  return result;
}

ChannelMap run_of(const ChannelMap& map, std::size_t position, std::int64_t first, std::int64_t count,
                  std::int64_t step = 1) {
  Shape picks;
  for (std::int64_t at = 0; at < count; ++at) picks.push_back(first + (at * step));
  return taken(map, position, picks);
}

Maps pool(const Step& step) {
  const std::size_t window = step.node->integers("kernel_shape").size();
  const bool is_spatial = window > 0 ? step.input->trailing_axes == window
                                     : step.index->rank(step.node->input(0)) == step.input->trailing_axes + 2;
  return is_spatial && step.input->sizes.size() == 1 && step.node->outputs.size() == 1 ? step.same() : std::nullopt;
}

Maps resize(const Step& step) {
  const Shape sizes = step.sizes_of(step.node->output(0));
  const Tensor* scales = step.index->float_constant(step.node->input(2));
  const std::size_t axis = step.input->trailing_axes;
  if (step.input->sizes.size() != 1 || !step.node->integers("axes").empty() ||
      step.node->text("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return std::nullopt;
  const bool keeps_them = scales && scales->size() > axis ? scales->values<float>()[scales->size() - 1 - axis] == 1
                                                          : sizes.size() > axis && sizes[axis] == step.input->sizes[0];
  return keeps_them ? step.same() : std::nullopt;
}

Maps pad(const Step& step) {
  const auto pads = step.numbers(1);
  const Tensor* value = step.index->float_constant(step.node->input(2));
  const bool adds_zeros =
      step.node->input(2).empty() || (value && value->size() == 1 && value->values<float>()[0] == 0);
  if (!pads || !adds_zeros || !step.node->input(3).empty()) return std::nullopt;
  for (std::size_t at = 0; at < pads->size(); ++at) {
    if ((*pads)[at] != 0 && step.holds((pads->size() - 1 - at) % (pads->size() / 2))) return std::nullopt;
  }
  return step.same();
}

Maps reduce(const Step& step) {
  const Shape axes = step.numbers(1).value_or(step.node->integers("axes"));
  ChannelMap result = *step.input;
  for (const std::int64_t given : axes) {
    const auto axis = step.from_back(given);
    if (!axis || step.holds(*axis)) return std::nullopt;
    if (step.node->integer("keepdims", 1) == 0 && *axis < step.input->trailing_axes) --result.trailing_axes;
  }
  return axes.empty() ? Maps() : std::vector{result};
}

Maps transpose(const Step& step) {
  const Shape order = step.node->integers("perm");
  const ChannelMap& input = *step.input;
  ChannelMap result;
  std::vector<std::size_t> strides;
  for (std::size_t at = 0; at < order.size(); ++at) {
    const std::size_t axis = order.size() - 1 - static_cast<std::size_t>(order[at]);
    if (!step.holds(axis)) continue;
    if (!result.sizes.empty() && result.trailing_axes != order.size() - at) return std::nullopt;
    result.trailing_axes = order.size() - 1 - at;
    result.sizes.push_back(input.sizes[step.position(axis)]);
    strides.push_back(element_count(std::span(input.sizes).subspan(step.position(axis) + 1)));
  }
  if (result.sizes.size() != input.sizes.size()) return std::nullopt;
  for (std::size_t at = 0; at < input.channels.size(); ++at) {
    std::size_t source = 0;
    for (std::size_t rest = at, axis = strides.size(); axis-- > 0; rest /= static_cast<std::size_t>(result.sizes[axis]))
      source += rest % static_cast<std::size_t>(result.sizes[axis]) * strides[axis];
    result.channels.push_back(input.channels[source]);
  }
  return std::vector{result};
}

// A reshape keeps the order of values, so the new channel axes are those that cover the same strides as the old ones.
Maps reshape(const Step& step) {
  constexpr std::int64_t most_entries = 1 << 16;
  const ChannelMap& input = *step.input;
  const Shape before = step.sizes_of(step.node->input(0));
  const Shape after = step.sizes_of(step.node->output(0));
  std::int64_t inner = 1;
  for (std::size_t axis = 0; axis < input.trailing_axes; ++axis) {
    if (axis >= before.size() || before[axis] <= 0) return std::nullopt;
    inner *= before[axis];
  }
  const std::int64_t period = inner * std::ssize(input.channels);
  ChannelMap result;
  std::int64_t new_inner = 1;
  std::int64_t covered = 1;
  for (std::size_t axis = 0; covered % period != 0 || result.sizes.empty(); ++axis) {
    if (axis == after.size() || after[axis] <= 0) return std::nullopt;
    covered *= after[axis];
    if (inner % covered == 0 && covered % period != 0) {
      new_inner = covered;
      ++result.trailing_axes;
    } else {
      result.sizes.insert(result.sizes.begin(), after[axis]);
    }
  }
  if (covered / new_inner > most_entries) return std::nullopt;
  for (std::int64_t at = 0; at < covered; at += new_inner)
    result.channels.push_back(input.channels[static_cast<std::size_t>(at % period / inner)]);
  return std::vector{result};
}

Maps split_channels(const Step& step) {
  const auto axis = step.from_back(step.node->integer("axis", 0));
  if (!axis || !step.holds(*axis)) return axis ? step.same() : std::nullopt;
  std::vector<ChannelMap> parts;
  std::int64_t first = 0;
  for (const std::string& name : step.node->outputs) {
    const Shape sizes = step.sizes_of(name);
    if (sizes.size() <= *axis || sizes[*axis] <= 0 || first + sizes[*axis] > step.input->sizes[step.position(*axis)])
      return std::nullopt;
    parts.push_back(run_of(*step.input, step.position(*axis), first, sizes[*axis]));
    first += sizes[*axis];
  }
  return parts;
}

Maps slice(const Step& step) {
  const auto axes = step.numbers(3);
  const auto starts = step.numbers(1);
  const auto steps = step.node->input(4).empty() && axes ? Shape(axes->size(), 1) : step.numbers(4);
  const Shape sizes = step.sizes_of(step.node->output(0));
  ChannelMap result = *step.input;
  for (std::size_t at = 0; axes && at < axes->size(); ++at) {
    const auto axis = step.from_back((*axes)[at]);
    if (axis && !step.holds(*axis)) continue;
    if (!axis || !starts || !steps || steps->at(at) < 1 || sizes.size() <= *axis || sizes[*axis] <= 0)
      return std::nullopt;
    const std::int64_t length = result.sizes[step.position(*axis)];
    const std::int64_t first = starts->at(at) < 0 ? std::max<std::int64_t>(starts->at(at) + length, 0) : starts->at(at);
    if (first >= length || sizes[*axis] - 1 > (length - 1 - first) / (*steps)[at]) return std::nullopt;
    result = run_of(result, step.position(*axis), first, sizes[*axis], (*steps)[at]);
  }
  return axes ? std::vector{result} : Maps();
}

Maps gather(const Step& step) {
  const auto axis = step.from_back(step.node->integer("axis", 0));
  const auto rank = step.index->rank(step.node->input(1));
  ChannelMap result = *step.input;
  if (!axis || !rank) return std::nullopt;
  if (*axis < result.trailing_axes) result.trailing_axes = result.trailing_axes + *rank - 1;
  if (!step.holds(*axis)) return std::vector{result};

  const std::size_t position = step.position(*axis);
  auto picks = step.numbers(1);
  if (!picks || picks->empty() || *rank > 1 || (*rank == 0 && (position != 0 || result.sizes.size() == 1)))
    return std::nullopt;
  for (std::int64_t& pick : *picks) {
    pick += pick < 0 ? result.sizes[position] : 0;
    if (pick < 0 || pick >= result.sizes[position]) return std::nullopt;
  }
  result = taken(result, position, *picks);
  if (*rank == 0) result.sizes.erase(result.sizes.begin());
  return std::vector{result};
}

Maps elementwise(const Step& step) { return step.same(); }

}  // namespace

Maps pass_channels(const GraphIndex& index, const Node& node, const ChannelMap& input) {
  using Flow = ChannelFlow;
  static const std::map<Flow, Maps (*)(const Step&)> rules{
      {Flow::elementwise, elementwise}, {Flow::pool, pool},     {Flow::reduce, reduce},
      {Flow::reshape, reshape},         {Flow::gather, gather}, {Flow::pad, pad},
      {Flow::resize, resize},           {Flow::slice, slice},   {Flow::split, split_channels},
      {Flow::transpose, transpose}};
  const auto rule = rules.find(operator_of(node).channels);
  Maps maps = rule == rules.end() ? std::nullopt : rule->second({&index, &node, &input});
  if (!maps) return maps;
  for (ChannelMap& map : *maps) {
    while (map.sizes.size() > 1 && map.sizes.front() == 1) map.sizes.erase(map.sizes.begin());
  }
  return maps;
}

}  // namespace onnxquant
