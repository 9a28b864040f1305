#pragma once

#include "quant/emit/emit.h"
#include "runtime/executor.h"

namespace onnxquant {

struct Verification {
  std::vector<OutputAccuracy> outputs;
  /// These two are empty for a model that ONNX Runtime can only run without its fusions.
  std::optional<BeforeAfter<double>> latency_ms;
  std::optional<std::size_t> integer_nodes;  ///< The weighted nodes for which it chose an integer kernel.
};

/// Runs the result beside `reference` on at least one sample, fused as users run them, and times both on the first.
Verification verify(const Model& reference, const Emission& result, const Lowerings& lowerings, const Samples& samples,
                    std::size_t timing_threads, const Executor& executor);

}  // namespace onnxquant
