#pragma once

#include "data/synthetic/input_spec.h"
#include "model/graph/index.h"

namespace onnxquant {

/// A law under which the model runs, from how the graph uses the input and from its name: indices stay inside their
/// table, masks keep a prefix, positions count up, and lengths are `sequence_length`. Floats are uniform on [0, 1).
Distribution default_distribution(const GraphIndex& index, const ValueInfo& input, std::int64_t sequence_length);

}  // namespace onnxquant
