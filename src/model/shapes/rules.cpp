#include "model/shapes/rules.h"

#include <limits>
#include <numeric>

namespace onnxquant {

Exprs RuleContext::values_or_fresh(std::size_t index) const {
  if (input(index).values) return values(index);
  const std::int64_t length = known(product(shape(index)).constant());
  if (std::cmp_greater(length, SymbolicTensor::max_values)) give_up();
  Exprs result;
  while (std::ssize(result) < length) result.push_back(sizes_->fresh());
  return result;
}

std::vector<std::size_t> RuleContext::axes(std::size_t index, std::size_t rank, std::size_t count) const {
  std::vector<std::size_t> result(has(index) ? 0 : count);
  std::iota(result.begin(), result.end(), 0);
  if (has(index)) {
    for (const std::int64_t value : numbers(index)) result.push_back(axis(value, rank));
  }
  return result;
}

void RuleContext::set_shape(Exprs shape, std::size_t output) const {
  std::optional<Exprs>& current = outputs_[output].shape;
  if (current && current->size() != shape.size()) give_up();
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (current && (*current)[at].constant()) shape[at] = (*current)[at];
    if (shape[at].constant().value_or(0) < 0) give_up();
  }
  current = std::move(shape);
}

SliceRun slice_run(const Expr& size, const Expr& start, const Expr& end, std::int64_t step, const Sizes& sizes) {
  // Exporters write "to the end" as one of the extreme integers.
  constexpr std::int64_t far = std::numeric_limits<std::int32_t>::max();
  const Expr lowest = step > 0 ? 0 : -1;
  const Expr highest = step > 0 ? size : size - 1;
  const auto position = [&](const Expr& index, const Expr& floor) -> Expr {
    if (const auto number = index.constant(); number && (*number >= far || *number <= -far)) {
      return *number > 0 ? highest : floor;
    }
    if (index == 0 && step > 0) return 0;
    if (sizes.is_nonnegative(index)) return min(index, highest);
    if (!sizes.is_nonnegative(0 - index)) RuleContext::give_up();
    return max(size + index, floor);
  };
  if (step == 0 || step <= -far || step >= far) RuleContext::give_up();
  const Expr first = position(start, 0);
  const Expr last = position(end, lowest);
  const Expr& low = step > 0 ? first : last;
  const Expr& high = step > 0 ? last : first;
  const bool ordered = always_at_most(low, high) || (step > 0 && (low == 0 || high == size));
  const Expr distance = ordered ? high - low : max(high - low, 0);
  return {.first = first, .count = floor_div(distance + (std::abs(step) - 1), std::abs(step))};
}

Expr product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies{});
}

}  // namespace onnxquant
