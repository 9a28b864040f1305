#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Moves the weights of a large model into a temporary file, if there is room for one. Like those of a sidecar, they
/// then take memory only while they are read.
void spill_large_weights(Model& model);

}  // namespace onnxquant
