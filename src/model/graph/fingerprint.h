#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// Returns a hash of a model's operators, connections, attributes and weights. Metadata, declared shapes and the layout
/// of external data do not count. Saved files contain this hash, so its value for a model must never change.
std::string fingerprint(const Model& model);

}  // namespace onnxquant
