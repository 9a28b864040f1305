#pragma once

#include "base/log.h"
#include "model/graph/model.h"

namespace onnxquant {

/// What ONNX's checker objects to, if anything.
std::optional<std::string> find_violation(const Model& model);

/// Fails where the checker objects to a model that was made from a valid one, and otherwise only warns.
void require_valid(const Model& result, bool source_was_valid, Log& log);

/// Whether a standard operator has another definition in opset `to` than in `from`.
bool schema_changed(const std::string& op_type, std::int64_t from, std::int64_t to);

/// The first IR version that allows a standard opset from 13 to 21.
std::int64_t lowest_ir_version(std::int64_t opset);

/// Fails on subgraphs that are nested too deeply.
void check_nesting(const Graph& graph);

/// Fails where an input or a computed tensor of the main graph is known to be too large.
void check_sizes(const Graph& graph);

}  // namespace onnxquant
