#pragma once

#include "quant/placement/rules.h"
#include "quant/targets/target.h"

namespace onnxquant {

/// Returns `rules` with wider activations for the nodes whose range the samples cannot show, or that 8 bits cannot
/// hold: those that compute with a free level, a growing sum, a state or an adapter, and those that decide a length.
/// They compute in float, or with 16 bits on a target that quantizes everywhere. Their weights stay small.
PlacementRules sparing_unranged_nodes(const GraphIndex& index, const TargetTraits& target, PlacementRules rules);

/// Returns `rules` with float activations for the nodes that no sample has reached. The check cannot reach them either,
/// so their weights get at least 8 bits, and a scale for each channel.
PlacementRules sparing_idle_nodes(const GraphIndex& index, const TargetTraits& target, const Findings& findings,
                                  PlacementRules rules);

}  // namespace onnxquant
