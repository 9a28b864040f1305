#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Fails on subgraphs that are nested too deeply.
void check_nesting(const Graph& graph);

/// Fails where an input or a computed tensor of the main graph is known to be too large.
void check_sizes(const Graph& graph);

}  // namespace onnxquant
