#include "runtime/statistics/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

// Highway compiles this file for each instruction set. The disabled ones would add compile time but no speed.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/statistics/kernels.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace onnxquant::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

Extent scalar_extent(std::span<const float> values) {
  Extent extent;
  for (const float value : values) {
    extent.merge(std::isfinite(value) ? Extent{.low = value, .high = value} : Extent{.non_finite = 1});
  }
  return extent;
}

Extent vector_extent(std::span<const float> values) {
  const hn::ScalableTag<float> floats;
  const hn::RebindToSigned<decltype(floats)> integers;
  const std::size_t lanes = hn::Lanes(floats);
  if (values.size() < lanes) return scalar_extent(values);

  Extent extent;
  auto low = hn::Set(floats, extent.low);
  auto high = hn::Set(floats, extent.high);
  auto largest_bits = hn::Zero(integers);
  // The last vectors overlap those before them, which changes no extreme.
  const std::size_t last = values.size() - lanes;
  for (std::size_t at = 0; at < values.size(); at += 2 * lanes) {
    const auto first = hn::LoadU(floats, &values[std::min(at, last)]);
    const auto second = hn::LoadU(floats, &values[std::min(at + lanes, last)]);
    low = hn::Min(low, hn::Min(first, second));
    high = hn::Max(high, hn::Max(first, second));
    largest_bits =
        hn::Max(largest_bits, hn::Max(hn::BitCast(integers, hn::Abs(first)), hn::BitCast(integers, hn::Abs(second))));
  }
  // As integers, infinity and NaN lie above every finite magnitude. They are rare, so they take the slow path.
  if (hn::ReduceMax(integers, largest_bits) > std::bit_cast<std::int32_t>(std::numeric_limits<float>::max())) {
    return scalar_extent(values);
  }
  extent.merge({.low = hn::ReduceMin(floats, low), .high = hn::ReduceMax(floats, high)});
  return extent;
}

Moments vector_moments(std::span<const float> values, float lowest, float highest) {
  const hn::ScalableTag<float> floats;
  const auto floor = hn::Set(floats, lowest);
  const auto ceiling = hn::Set(floats, highest);
  auto low = hn::Zero(floats);
  auto high = low;
  auto sum = low;
  auto squares = low;
  std::size_t within = 0;
  const auto add = [&](auto value, auto is_present) HWY_ATTR {
    value = hn::IfThenElse(hn::Lt(value, floor), floor, hn::IfThenElse(hn::Gt(value, ceiling), ceiling, value));
    within += hn::CountTrue(floats, hn::And(is_present, hn::And(hn::Gt(value, floor), hn::Lt(value, ceiling))));
    value = hn::IfThenElseZero(is_present, value);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
    sum = hn::Add(sum, value);
    squares = hn::Add(squares, hn::Mul(value, value));
  };
  const std::size_t lanes = hn::Lanes(floats);
  const std::size_t rest = values.size() % lanes;
  const std::size_t whole = values.size() - rest;
  for (std::size_t at = 0; at < whole; at += lanes) add(hn::LoadU(floats, &values[at]), hn::FirstN(floats, lanes));
  if (rest > 0) add(hn::LoadN(floats, &values[whole], rest), hn::FirstN(floats, rest));
  return {hn::ReduceMin(floats, low), hn::ReduceMax(floats, high), hn::ReduceSum(floats, sum),
          hn::ReduceSum(floats, squares), within};
}

// Half of a Relu's output is zero, so the counter indices of the nonzero values are first gathered with SIMD.
std::size_t vector_count(std::span<const float> values, std::uint32_t* HWY_RESTRICT counters) {
  constexpr std::size_t block = 256;
  const hn::CappedTag<std::uint32_t, block> words;
  const hn::RebindToFloat<decltype(words)> floats;
  std::array<std::uint32_t, block> indices{};

  std::size_t zeros = 0;
  std::size_t at = 0;
  for (; at + block <= values.size(); at += block) {
    std::size_t count = 0;
    for (std::size_t lane = 0; lane < block; lane += hn::Lanes(words)) {
      const auto bits = hn::BitCast(words, hn::LoadU(floats, &values[at + lane]));
      const auto counts = hn::Ne(hn::ShiftLeft<1>(bits), hn::Zero(words));
      hn::StoreU(hn::Compress(hn::ShiftRight<16>(bits), counts), words, &indices[count]);
      count += hn::CountTrue(words, counts);
    }
    zeros += block - count;
    HWY_UNROLL(8)
    for (std::size_t next = 0; next < count; ++next) ++counters[indices[next]];
  }
  for (const float value : values.subspan(at)) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    if (bits << 1U == 0) {
      ++zeros;
    } else {
      ++counters[bits >> 16U];
    }
  }
  return zeros;
}

}  // namespace
}  // namespace onnxquant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxquant {

HWY_EXPORT(vector_extent);
HWY_EXPORT(vector_moments);
HWY_EXPORT(vector_count);

Extent find_extent(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(vector_extent)(values); }

Moments find_moments(std::span<const float> values, float lowest, float highest) {
  return HWY_DYNAMIC_DISPATCH(vector_moments)(values, lowest, highest);
}

std::size_t count_patterns(std::span<const float> values, std::span<std::uint32_t, pattern_counters> counters) {
  return HWY_DYNAMIC_DISPATCH(vector_count)(values, counters.data());
}

}  // namespace onnxquant
#endif
