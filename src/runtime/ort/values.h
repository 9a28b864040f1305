#pragma once

#include <onnxruntime_cxx_api.h>

#include "model/tensor/tensor.h"

// Conversions between `Tensor` and `Ort::Value`. Only code in `runtime/` may use them.
namespace onnxquant {

/// Returns a tensor's values. The C++ API's own getters for constant data need release 1.23.
const void* data_of(const OrtValue* tensor);

/// Wraps a tensor, without copying numeric data. `tensor` must outlive the result.
Ort::Value view_of(const Tensor& tensor);

/// Copies a value. A sequence or a map becomes a flat vector of its values, and an absent optional an empty tensor.
Tensor to_tensor(const Ort::Value& value);

/// Works like `to_tensor`, but keeps a tensor of numbers where it is.
Tensor adopt(Ort::Value value);

}  // namespace onnxquant
