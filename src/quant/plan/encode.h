#pragma once

#include "model/graph/index.h"
#include "quant/placement/placement.h"
#include "quant/ranges/range_methods.h"

namespace onnxquant {

/// Gives each quantizer its scales and zero points, unless it has them. `statistics` must hold a finite range for
/// every observed tensor. A weight's scale is widened where its node's bias would overflow int32 otherwise.
void encode(const GraphIndex& index, const Statistics& statistics, const RangeMethod& method, float smallest_range,
            std::size_t threads, Placement& plan);

}  // namespace onnxquant
