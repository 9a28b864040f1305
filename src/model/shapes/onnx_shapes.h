#pragma once

#include "base/log.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Adds what ONNX's own shape inference finds to the value_info entries. Inputs and outputs keep what they declare,
/// but an output that declares no shape gets one.
void infer_onnx_shapes(Model& model, Log& log);

}  // namespace onnxquant
