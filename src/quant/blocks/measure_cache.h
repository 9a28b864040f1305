#pragma once

#include "quant/blocks/round_in_order.h"

namespace onnxquant {

/// Returns the scales with which int8 holds the keys and values of the float model, at any position, on text like the
/// `windows`. Without any, nothing is run, and the scales only have the right sizes.
CacheScales measure_cache(const BlockJob& job, std::span<const TokenIds> windows);

}  // namespace onnxquant
