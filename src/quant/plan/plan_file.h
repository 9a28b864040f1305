#pragma once

#include "base/json/json_file.h"
#include "base/log.h"
#include "model/graph/index.h"
#include "quant/plan/plan.h"

namespace onnxquant {

// The file of --save-plan; docs/files.md has its format. `model` is the source model's fingerprint.

/// As in a plan, so in a report.
Json float_nodes_json(std::span<const FloatNode> nodes);

std::string plan_text(const Plan& plan, const std::string& model);

/// Checks the file's form; `validate_plan` checks that it fits the model.
Plan read_plan(const std::filesystem::path& path, const std::string& model, Log& log);

/// Fails unless emitting `plan` gives a valid model. Users edit plans, so nothing in one is trusted.
void validate_plan(const GraphIndex& index, const Plan& plan);

}  // namespace onnxquant
