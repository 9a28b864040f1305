#pragma once

#include "model/graph/index.h"

// What the readers of a tensor make of its values.

#include <algorithm>
#include <limits>

namespace onnxquant {

struct Interval {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  [[nodiscard]] bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] Interval joined(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// What a Relu or a Clip lets through; empty for other nodes, and where the limits are computed.
std::optional<Interval> clamp_interval(const GraphIndex& index, const Node& node);

/// Beyond this interval, all values give the same results: a hard swish reads everything below -3 as -3.
Interval relevant_interval(const GraphIndex& index, const std::string& tensor);

/// The weakest mask in use is -10000, to which other values may have been added.
inline constexpr float weakest_mask = -9000;

/// Whether values from `low` to `high` hold a mask: a constant such as -10000 that drowns the others on purpose.
bool holds_mask(float low, float high);

}  // namespace onnxquant
