#pragma once

#include <onnxruntime_cxx_api.h>

#include <span>
#include <string>

#include "runtime/session.h"

// The custom operator behind `SessionOptions::observed`. For use inside `runtime/` alone.
//
// It lies in the data path, and its output is its input's memory. On a side branch the runtime would schedule it
// last, and so keep every observed tensor alive; here it reads each one while that is still in the cache.
namespace onnxquant {

/// `model` with an observer behind each of `tensors`.
Model with_observers(Model model, std::span<const std::string> tensors);

class ObserverKernel {
 public:
  ObserverKernel(const Observer& observer, std::size_t tensor) : observer_(&observer), tensor_(tensor) {}

  OrtStatusPtr ComputeV2(OrtKernelContext* raw_context) const noexcept;  // NOLINT(readability-identifier-naming)

 private:
  const Observer* observer_;
  std::size_t tensor_;
};

// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): the runtime's names.
class ObserverOperator : public Ort::CustomOpBase<ObserverOperator, ObserverKernel, /*WithStatus=*/true> {
 public:
  explicit ObserverOperator(Observer observer);

  [[nodiscard]] OrtCustomOpDomain* domain() const { return domain_; }

  OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel) const;
  static const char* GetName();
  static std::size_t GetInputTypeCount() { return 1; }
  static std::size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }

 private:
  Observer observer_;
  Ort::CustomOpDomain domain_;
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

}  // namespace onnxquant
