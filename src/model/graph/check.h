#pragma once

#include "base/log.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Runs a call into the ONNX library, and returns the first line of the error that it throws, if any.
std::optional<std::string> catch_onnx_error(const std::function<void()>& call);

/// Runs ONNX's checker, and returns the first line of its error, or nullopt if the model is valid.
std::optional<std::string> find_violation(const Model& model);

/// Fails if ONNX's checker rejects `result`, or only warns if the source model was already invalid.
void require_valid(const Model& result, bool source_was_valid, Log& log);

/// Whether a standard operator has a different definition in opset `to` than in opset `from`.
bool schema_changed(const std::string& op_type, std::int64_t from, std::int64_t to);

/// Returns the lowest IR version that allows a standard opset, which must be from 13 to 21.
std::int64_t lowest_ir_version(std::int64_t opset);

/// Returns the newest opset that the linked ONNX library knows. `find_violation` finds nothing in a newer model.
std::int64_t newest_known_opset();

/// Fails if subgraphs are nested more than `deepest_subgraph` levels deep. `depth` is the level of `graph` itself.
void check_nesting(const Graph& graph, std::size_t depth = 0);

/// Fails if an input or a computed tensor of the main graph is known to be too large.
void check_sizes(const Graph& graph);

}  // namespace onnxquant
