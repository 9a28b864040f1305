#pragma once

#include "quant/plan/recipe.h"

namespace onnxquant {

/// Decides which nodes stay float32: those whose values would overflow or vanish in float16, or must be exact.
/// They are added to the plan's float nodes. If only the storage is float16, `statistics` may be empty.
void plan_float16(const GraphIndex& index, const Statistics& statistics, const Float16Rules& rules, Plan& plan);

}  // namespace onnxquant
