#pragma once

#include "base/json/json_file.h"
#include "base/log.h"
#include "model/graph/index.h"
#include "quant/plan/plan.h"

namespace onnxquant {

// Writes and reads the file of --save-plan (see docs/files.md). `model` is the source model's fingerprint.

/// Returns the list of float nodes in the form that plan files and reports share.
Json float_nodes_json(std::span<const FloatNode> nodes);

std::string plan_text(const Plan& plan, const std::string& model);

/// Reads a plan and checks the file's form. `validate_plan` checks that it fits the model.
Plan read_plan(const std::filesystem::path& path, const std::string& model, Log& log);

/// Fails unless emitting `plan` gives a valid model. Users edit plans, so nothing in one is trusted.
void validate_plan(const GraphIndex& index, const Plan& plan);

}  // namespace onnxquant
