#pragma once

#include <string>

#include "graph/index.h"
#include "ops/roles.h"

// What the readers of a tensor make of its values.

namespace onnxquant {

/// Beyond this interval, all values give the same results: a hard swish reads everything below -3 as -3.
Interval relevant_interval(const GraphIndex& index, const std::string& tensor);

/// The weakest mask in use is -10000, to which other values may have been added.
inline constexpr float weakest_mask = -9000;

/// Whether values from `low` to `high` hold a mask: a constant such as -10000 that drowns the others on purpose.
bool holds_mask(float low, float high);

}  // namespace onnxquant
