#pragma once

#include "debugging/tensor_errors.h"

namespace onnxquant {

/// Fills in the `nodes` and the `suggestion` of a comparison that has its `tensors`, one for each match.
///
/// Each node whose result differs even from exact inputs is set, alone, into the float model; what then reaches the
/// outputs is its effect. The suggestion comes from the opposite trial: all nodes set in but the most harmful.
void rank_nodes(const Matching& matching, const Workload& work, Comparison& comparison);

}  // namespace onnxquant
