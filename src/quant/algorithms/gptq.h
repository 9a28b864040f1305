#pragma once

#include <optional>

#include "quant/algorithms/layer_inputs.h"
#include "quant/plan/corrections.h"

namespace onnxquant {

// GPTQ (Frantar et al., 2023): weights are rounded one input at a time, and those not yet rounded make up for the
// error, as far as the inputs are correlated. Each weight's range is first narrowed to the least error, with each
// input counting by its power.

/// `input_factors` are those of a rescaling since the inputs were gathered. Empty where the inputs were all zero.
std::optional<RoundedWeight> round_by_gptq(const Filters& filters, const Quantizer& quantizer,
                                           const LayerInputs& inputs, std::vector<float> input_factors,
                                           float smallest_scale);

}  // namespace onnxquant
