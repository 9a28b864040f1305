#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Tells models apart by their operators, connections, attributes and weights; not by their metadata, declared
/// shapes or sidecar layout. Stored files hold it, so its value for a model must never change.
std::string fingerprint(const Model& model);

}  // namespace onnxquant
