#pragma once

#include "model/graph/model.h"

// No run writes a model that does not load, even if it runs no model.

namespace onnxquant {

/// Returns a model whose large weights are inputs. It loads wherever the model does, and keeps no weight alive.
Model without_weights(Model model);

/// Fails if the runtime loads `source`, which may be `without_weights`, but not `result`. It copies no weights.
void require_loadable(const Model& result, const Model& source);

}  // namespace onnxquant
