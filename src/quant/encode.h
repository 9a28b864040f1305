#pragma once

#include "graph/index.h"
#include "quant/placement.h"
#include "quant/range_methods.h"

namespace onnxquant {

/// Why an activation with these statistics cannot be quantized, if it cannot: "held NaN or infinity".
std::optional<std::string> unfitness(const TensorStatistics& seen);

/// Gives each quantizer its scales and zero points. `statistics` must have every observed tensor, and all fit.
/// A weight's scale is widened where its node's bias would overflow int32 otherwise.
Plan encode(const GraphIndex& index, Placement placement, const Statistics& statistics, const RangeMethod& method,
            std::size_t threads);

}  // namespace onnxquant
