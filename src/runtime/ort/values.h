#pragma once

#include <onnxruntime_cxx_api.h>

#include "model/tensor/tensor.h"

// Between tensors and ONNX Runtime's values. For use inside `runtime/` alone.
namespace onnxquant {

/// `tensor` must outlive the view.
Ort::Value view_of(const Tensor& tensor);

/// A copy. Sequences and maps give their values as one flat vector, and an absent optional an empty one.
Tensor to_tensor(const Ort::Value& value);

}  // namespace onnxquant
