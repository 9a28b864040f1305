#include "quant/formats/weight_pairs.h"

#include <algorithm>

#include "base/wide_loops.h"
#include "quant/formats/quantize_tensor.h"

namespace onnxquant {
namespace {

// Returns the sums of the pairs, in a tensor that is half as long along `axis`. An odd last value is left out.
template <typename Value>
ONNXQUANT_WIDE_LOOPS Tensor pair_sums(const Tensor& weight, std::size_t axis) {
  Shape shape = weight.shape();
  const auto length = static_cast<std::size_t>(shape[axis]);
  const std::size_t inner = element_count(std::span(shape).subspan(axis + 1));
  shape[axis] /= 2;
  const std::span values = weight.values<Value>();
  std::vector<float> sums(element_count(shape));
  auto sum = sums.begin();
  for (std::size_t start = 0; start < values.size(); start += length * inner) {
    for (std::size_t pair = 0; inner == 1 && pair < length / 2; ++pair)
      *sum++ = static_cast<float>(values[start + (2 * pair)] + values[start + (2 * pair) + 1]);
    for (std::size_t pair = 0; inner > 1 && pair < length / 2; ++pair) {
      const std::span both = values.subspan(start + (2 * pair * inner), 2 * inner);
      for (std::size_t at = 0; at < inner; ++at) *sum++ = static_cast<float>(both[at] + both[inner + at]);
    }
  }
  return Tensor::of(std::move(shape), std::move(sums));
}

}  // namespace

std::optional<std::size_t> paired_axis(const Node& node, const Tensor& weight) {
  if (node.is("Conv")) return weight.rank() > 2 && weight.shape()[1] % 2 == 0 ? std::optional(1) : std::nullopt;
  if (node.is("ConvTranspose") || weight.rank() != 2) return std::nullopt;
  return node.integer("transB", 0) == 0 ? 0 : 1;
}

std::vector<Range> ranges_with_pairs(const Tensor& weight, std::optional<std::size_t> axis, std::size_t paired) {
  std::vector<Range> ranges = value_ranges(weight, axis);
  if (weight.shape()[paired] < 2) return ranges;
  std::ranges::transform(ranges, value_ranges(pair_sums<float>(weight, paired), axis), ranges.begin(),
                         [](Range own, Range of_pairs) {
                           return Range{std::min(own.low, of_pairs.low), std::max(own.high, of_pairs.high)};
                         });
  return ranges;
}

bool can_saturate(const Tensor& weight, std::optional<std::size_t> paired) {
  if (!paired) {
    return std::ranges::any_of(weight.values<std::int8_t>(),
                               [](std::int8_t value) { return 2 * std::abs(value) > largest_pair_sum; });
  }
  const Range sums = value_ranges(pair_sums<std::int8_t>(weight, *paired), std::nullopt).front();
  return std::max(-sums.low, sums.high) > largest_pair_sum;
}

}  // namespace onnxquant
