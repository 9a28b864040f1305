#pragma once

#include <onnxruntime_cxx_api.h>

#include "runtime/ort/session.h"

// The custom operator that implements `SessionOptions::observed`. Only code in `runtime/` may use it.
//
// It is inserted into the data path, and its output aliases its input. On a side branch, ONNX Runtime would schedule it
// last and so keep every observed tensor alive. In the data path, it reads each one while that is still in the cache.
namespace onnxquant {

/// Returns `model` with an Observe node of `domain` after each of `tensors`.
Model with_observe_nodes(Model model, std::span<const std::string> tensors, const std::string& domain);

/// While it exists, the Observe nodes that run on this thread call `on_tensor`. ONNX Runtime runs a graph's nodes on
/// the calling thread, so runs that share a session are kept apart.
class ObservedRun {
 public:
  explicit ObservedRun(const TensorCallback& on_tensor);
  ObservedRun(const ObservedRun&) = delete;
  ObservedRun& operator=(const ObservedRun&) = delete;
  ~ObservedRun();
};

struct ObserveKernel {
  std::size_t tensor = 0;

  OrtStatusPtr ComputeV2(OrtKernelContext* raw_context) const noexcept;  // NOLINT(readability-identifier-naming)
};

// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): the runtime's names.
class ObserveOperator : public Ort::CustomOpBase<ObserveOperator, ObserveKernel, /*WithStatus=*/true> {
 public:
  ObserveOperator();

  static OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel);
  static const char* GetName();
  static std::size_t GetInputTypeCount() { return 1; }
  static std::size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

}  // namespace onnxquant
