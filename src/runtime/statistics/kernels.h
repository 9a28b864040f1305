#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

// The loops that see every activation value. They use the best vector instructions that the CPU has.
namespace onnxquant {

/// The smallest and the largest finite value of a tensor. If it has none, then `low > high`.
struct Extent {
  float low = std::numeric_limits<float>::infinity();
  float high = -std::numeric_limits<float>::infinity();
  std::uint64_t non_finite = 0;

  // Adding zero turns -0 into 0, so that the result is bit-identical in any order of merging.
  void merge(const Extent& other) {
    low = std::min(low, other.low) + 0.0F;
    high = std::max(high, other.high) + 0.0F;
    non_finite += other.non_finite;
  }
  bool operator==(const Extent&) const = default;
};

Extent find_extent(std::span<const float> values);

/// What values add up to after they are clamped to some limits. NaN is not clamped, and so shows in the sums.
struct Moments {
  float low = 0;  ///< `low` and `high` are widened to include zero.
  float high = 0;
  float sum = 0;
  float squares = 0;
  std::size_t within_limits = 0;
};

Moments find_moments(std::span<const float> values, float lowest, float highest);

/// There is one counter for each pattern of a float's top 16 bits.
inline constexpr std::size_t pattern_counters = std::size_t{1} << 16U;

/// Adds each value to the counter of its top 16 bits. Exact zeros are skipped, and their number is returned.
std::size_t count_patterns(std::span<const float> values, std::span<std::uint32_t, pattern_counters> counters);

}  // namespace onnxquant
