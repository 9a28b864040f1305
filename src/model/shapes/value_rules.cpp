#include <algorithm>

#include "model/shapes/rules.h"

namespace onnxquant {
namespace {

using Context = const RuleContext&;
using ValueRule = std::function<Exprs(Context)>;

Exprs shape(Context c) {
  const Exprs& sizes = c.shape(0);
  const std::int64_t rank = std::ssize(sizes);
  const auto clamped = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = clamped(c.node().integer("start", 0));
  return {sizes.begin() + start, sizes.begin() + std::max(start, clamped(c.node().integer("end", rank)))};
}

Exprs same_values(Context c) { return c.values(0); }

// Sizes are taken to pass through float32 and int32 unchanged, since real sizes are small.
Exprs cast(Context c) {
  const ElementType type = c.outputs()[0].element;
  if (type != ElementType::int64 && type != ElementType::int32 && type != ElementType::float32) RuleContext::give_up();
  constexpr std::int64_t exact = 1 << 24;
  for (const Expr& value : c.values(0)) {
    const std::int64_t number = value.constant().value_or(0);
    if (type != ElementType::int64 && (number > exact || number < -exact)) RuleContext::give_up();
  }
  return c.values(0);
}

Exprs gather(Context c) {
  Exprs result;
  for (const std::int64_t index : c.numbers(1))
    result.push_back(c.values(0)[RuleContext::axis(index, c.values(0).size())]);
  return result;
}

Exprs slice_values(Context c) {
  const Exprs& values = c.values(0);
  const std::int64_t step = c.has(4) ? c.numbers(4).at(0) : 1;
  const SliceRun run = slice_run(std::ssize(values), c.numbers(1).at(0), c.numbers(2).at(0), step, c.sizes());
  const std::int64_t first = RuleContext::known(run.first.constant());
  Exprs result;
  while (std::ssize(result) < RuleContext::known(run.count.constant())) {
    result.push_back(values.at(static_cast<std::size_t>(first + (step * std::ssize(result)))));
  }
  return result;
}

Exprs concat_values(Context c) {
  Exprs result;
  for (std::size_t index = 0; index < c.input_count(); ++index) {
    result.insert(result.end(), c.values(index).begin(), c.values(index).end());
  }
  return result;
}

std::size_t output_length(Context c) {
  const std::int64_t length = RuleContext::known(product(RuleContext::known(c.outputs()[0].shape)).constant());
  if (std::cmp_greater(length, SymbolicTensor::max_values)) RuleContext::give_up();
  return static_cast<std::size_t>(length);
}

Exprs filled_values(Context c) {
  const auto* fill = c.node().find<Tensor>("value");
  if (fill == nullptr) RuleContext::give_up();
  Exprs result(output_length(c), RuleContext::known(SymbolicTensor::of(*fill).values).at(0));
  return result;
}

// Makes an elementwise rule from a function that takes one element of each input.
template <typename Function>
ValueRule each(Function function) {
  return [function](Context c) {
    if (is_floating(c.input(0).element)) RuleContext::give_up();
    Exprs result(output_length(c));
    for (std::size_t at = 0; at < result.size(); ++at) {
      Exprs operands;
      for (std::size_t index = 0; index < c.input_count(); ++index) {
        operands.push_back(c.values(index).at(c.values(index).size() == 1 ? 0 : at));
      }
      result[at] = function(c, operands);
    }
    return result;
  };
}

// ONNX's integer division truncates, which is the floor only where nothing is negative.
Expr divide(Context c, const Exprs& x) {
  if (!c.sizes().is_nonnegative(x[0]) || !c.sizes().is_nonnegative(x[1])) RuleContext::give_up();
  return floor_div(x[0], x[1]);
}

Expr less(Context c, const Expr& left, const Expr& right) {
  if (c.sizes().is_nonnegative(right - left - 1) || (always_at_most(left, -1) && c.sizes().is_nonnegative(right)))
    return 1;
  if (!c.sizes().is_nonnegative(left - right)) RuleContext::give_up();
  return 0;
}

Expr equal(Context c, const Exprs& x) {
  if (x[0] == x[1]) return 1;
  const auto below = [&](const Expr& low, const Expr& high) {
    return always_at_most(low + 1, high) || (always_at_most(low, -1) && c.sizes().is_nonnegative(high));
  };
  if (!below(x[0], x[1]) && !below(x[1], x[0])) RuleContext::give_up();
  return 0;
}

Expr extreme(Context c, const Exprs& x) {
  Expr result = x[0];
  for (const Expr& value : x) result = c.node().op_type == "Min" ? min(result, value) : max(result, value);
  return result;
}

const std::unordered_map<std::string_view, ValueRule>& value_rules() {
  static const std::unordered_map<std::string_view, ValueRule> table{
      {"Shape", shape},
      {"Size", [](Context c) { return Exprs{product(c.shape(0))}; }},
      {"ReduceProd", [](Context c) { return Exprs{product(c.values(0))}; }},
      {"Identity", same_values},
      {"Reshape", same_values},
      {"Squeeze", same_values},
      {"Unsqueeze", same_values},
      {"Cast", cast},
      {"Gather", gather},
      {"Slice", slice_values},
      {"Concat", concat_values},
      {"ConstantOfShape", filled_values},
      {"Neg", each([](Context, const Exprs& x) { return 0 - x[0]; })},
      {"Add", each([](Context, const Exprs& x) { return x[0] + x[1]; })},
      {"Sub", each([](Context, const Exprs& x) { return x[0] - x[1]; })},
      {"Mul", each([](Context, const Exprs& x) { return x[0] * x[1]; })},
      {"Div", each(divide)},
      {"Mod", each([](Context c, const Exprs& x) { return x[0] - divide(c, x) * x[1]; })},
      {"Min", each(extreme)},
      {"Max", each(extreme)},
      {"Equal", each(equal)},
      {"Less", each([](Context c, const Exprs& x) { return less(c, x[0], x[1]); })},
      {"Greater", each([](Context c, const Exprs& x) { return less(c, x[1], x[0]); })},
      {"Not", each([](Context, const Exprs& x) { return 1 - x[0]; })},
      {"Where", each([](Context, const Exprs& x) { return RuleContext::known(x[0].constant()) != 0 ? x[1] : x[2]; })},
  };
  return table;
}

}  // namespace

void apply_value_rule(const RuleContext& context) {
  const auto found = value_rules().find(context.node().op_type);
  if (found == value_rules().end()) return;
  SymbolicTensor& output = context.outputs()[0];
  const bool from_shape = context.node().op_type == "Shape" || context.node().op_type == "Size";
  // Most nodes compute on data and not on shapes. Returning early avoids the cost of an exception for each of them.
  if (!output.shape || output.shape->size() > 1 || !(from_shape || context.input(0).values)) return;
  Exprs values = found->second(context);
  if (values.size() == output_length(context)) output.values = std::move(values);
}

}  // namespace onnxquant
