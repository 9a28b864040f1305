#pragma once

#include "model/graph/index.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// Fails unless emitting `plan` gives a valid model. Users edit plans, so nothing in one is trusted.
void validate_plan(const GraphIndex& index, const Plan& plan);

}  // namespace onnxquant
