#pragma once

#include <algorithm>
#include <limits>

#include "model/graph/index.h"

// Works out which part of a tensor's value range matters to the nodes that read it.
namespace onnxquant {

struct Interval {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  [[nodiscard]] bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  [[nodiscard]] Interval joined(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// Returns the interval that a Relu or a Clip lets through, or nullopt for other nodes and for computed limits.
std::optional<Interval> clamp_interval(const GraphIndex& index, const Node& node);

/// Returns the interval to which a tensor can be clipped without effect. A hard swish treats all below -3 like -3.
Interval relevant_interval(const GraphIndex& index, const std::string& tensor);

/// The weakest attention mask in use is -10000. This leaves room for other values that were added to it.
inline constexpr float weakest_mask = -9000;

/// Whether the range from `low` to `high` holds a mask: a constant such as -10000 that dwarfs the other values.
bool holds_mask(float low, float high);

}  // namespace onnxquant
