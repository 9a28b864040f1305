#pragma once

#include "evaluation/sensitivity/comparison.h"
#include "evaluation/sensitivity/matching.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Fills in the `nodes` and the `suggestion` of a comparison that has its `tensors`, one for each match.
///
/// Each node whose result differs even from exact inputs is set, alone, into the float model; what then reaches the
/// outputs is its effect. The suggestion comes from the opposite trial: all nodes set in but the most harmful.
void rank_nodes(const Matching& matching, const Samples& samples, const Executor& executor, Comparison& comparison);

}  // namespace onnxquant
