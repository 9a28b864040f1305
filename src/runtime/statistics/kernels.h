#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

// The loops that see every activation. They use the best vector instructions that the processor has.
namespace onnxquant {

/// The smallest and the largest finite value. Empty where `low > high`.
struct Extent {
  float low = std::numeric_limits<float>::infinity();
  float high = -std::numeric_limits<float>::infinity();
  std::uint64_t non_finite = 0;

  void merge(const Extent& other);
  bool operator==(const Extent&) const = default;
};

Extent find_extent(std::span<const float> values);

/// One counter for each pattern of a float's top 16 bits.
inline constexpr std::size_t pattern_counters = std::size_t{1} << 16U;

/// Exact zeros go to no counter. Returns their number.
std::size_t count_patterns(std::span<const float> values, std::span<std::uint32_t, pattern_counters> counters);

}  // namespace onnxquant
