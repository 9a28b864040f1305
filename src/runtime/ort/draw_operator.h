#pragma once

#include <onnxruntime_cxx_api.h>

#include "model/graph/model.h"

// The custom operator that implements `SessionOptions::fixed_draws`. Only code in `runtime/` may use it.
//
// A random operator's own seed would not do: its generator moves on with each run and each value, so two models would
// fall out of step. A Draw node is a pure function of its node's name, the sample, and each value's coordinates.
namespace onnxquant {

/// Returns a normalized `model` with a Draw node of `domain` in the place of each random operator.
Model with_draw_nodes(Model model, const std::string& domain);

/// Makes the Draw nodes that next run on this thread give the values that belong to the sample `feed`.
void seed_draws(const Feed& feed);

struct DrawKernel {
  enum class Law : std::int64_t { uniform, normal, gumbel };

  Law law = Law::uniform;
  std::uint64_t seed = 0;
  float offset = 0;
  float scale = 1;

  OrtStatusPtr ComputeV2(OrtKernelContext* raw_context) const noexcept;  // NOLINT(readability-identifier-naming)
};

// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): the runtime's names.
struct DrawOperator : Ort::CustomOpBase<DrawOperator, DrawKernel, /*WithStatus=*/true> {
  static OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel);
  static const char* GetName() { return "Draw"; }
  static std::size_t GetInputTypeCount() { return 1; }
  static std::size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64; }
  static ONNXTensorElementDataType GetOutputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

}  // namespace onnxquant
