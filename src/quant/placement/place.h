#pragma once

#include "quant/placement/placement.h"
#include "quant/placement/rules.h"
#include "quant/targets/target.h"

namespace onnxquant {

/// Decides what is quantized, in three steps. It selects the weighted nodes, grows an integer region around those of
/// each activation format, and gives the regions' activations and the selected weights their quantizers.
Placement place(const GraphIndex& index, const TargetTraits& target, const PlacementRules& given,
                const Findings& findings = {});

}  // namespace onnxquant
