#pragma once

#include "quant/placement/rules.h"
#include "quant/targets/target.h"

namespace onnxquant {

/// Returns `rules` with wider activations for the nodes whose range the samples cannot show, or that 8 bits cannot
/// hold: those that compute with a free level, a growing sum, a state or an adapter, and those that decide a length.
/// They compute in float, or with 16 bits on a target that quantizes everywhere. Their weights stay small.
PlacementRules sparing_unranged_nodes(const GraphIndex& index, const TargetTraits& target, PlacementRules rules);

}  // namespace onnxquant
