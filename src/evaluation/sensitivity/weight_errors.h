#pragma once

#include "evaluation/sensitivity/comparison.h"
#include "evaluation/sensitivity/matching.h"

namespace onnxquant {

/// The weights that the quantized model stores differently. A weight is held against both its prepared form and the
/// one in `original`, since another tool may not have folded a norm into it.
std::vector<Comparison::Weight> measure_weights(const Matching& matching, const Model& original);

}  // namespace onnxquant
