#pragma once

#include "graph/model.h"
#include "pipeline/stages.h"
#include "quant/placement.h"

namespace onnxquant {

/// Holds the model of `outcome` against ONNX's checker and against its target's rules.
void check_rules(const Outcome& outcome, const Finish& finish, bool source_was_valid, Log& log);

/// Runs it beside `reference`, and fills in the result's closeness and times.
void measure(Outcome& outcome, const Finish& finish, const Model& reference, const Samples& samples, Log& log);

}  // namespace onnxquant
