#pragma once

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

  void merge(const Extent& other);
  bool operator==(const Extent&) const = default;
};

Extent find_extent(std::span<const float> values);

/// There is one counter for each pattern of a float's top 16 bits.
inline constexpr std::size_t pattern_counters = std::size_t{1} << 16U;

/// Adds each value to the counter of its top 16 bits. Exact zeros are skipped, and their number is returned.
std::size_t count_patterns(std::span<const float> values, std::span<std::uint32_t, pattern_counters> counters);

}  // namespace onnxquant
