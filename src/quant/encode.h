#pragma once

#include "graph/index.h"
#include "quant/placement.h"
#include "quant/range_methods.h"
#include "statistics/statistics.h"

namespace onnxquant {

/// Gives each quantizer its scales and zero points, unless it has them. `statistics` must have every observed tensor,
/// and all fit. A weight's scale is widened where its node's bias would overflow int32 otherwise.
Plan encode(const GraphIndex& index, Placement placement, const Statistics& statistics, const RangeMethod& method,
            float smallest_range, std::size_t threads);

}  // namespace onnxquant
