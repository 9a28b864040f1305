#pragma once

#include "base/log.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// Checks a result without running it. It must pass ONNX's checker if its source did. A broken rule of the plan's
/// target is a warning, and so is a form that only some runtimes take.
void check_rules(const Model& model, const Plan& plan, bool source_was_valid, Log& log);

/// Whether the model has float8 nodes that ONNX Runtime's optimizer would break.
bool has_unprotected_float8(const Model& model, const Lowerings& lowerings);

}  // namespace onnxquant
