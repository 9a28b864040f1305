#pragma once

#include "quant/emit/emit.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Checks a result without running it. It must pass ONNX's checker if its source did. Breaking a rule of the plan's
/// target gives a warning, and so does a form that only some runtimes accept.
void check_rules(const Model& model, const Plan& plan, bool source_was_valid, Log& log);

/// Whether the model has float8 nodes that ONNX Runtime's optimizer would break.
bool has_unprotected_float8(const Model& model, const Lowerings& lowerings);

struct Verification {
  std::vector<OutputAccuracy> outputs;
  /// These two are empty for a model that ONNX Runtime can only run without its fusions.
  std::optional<BeforeAfter<double>> latency_ms;
  std::optional<std::size_t> integer_nodes;  ///< The number of weighted nodes that it runs with an integer kernel.
};

/// Compares the result with `reference` on at least one sample, fused as users run them, and times both on the first.
Verification verify(const Model& reference, const Emission& result, const Lowerings& lowerings, const Samples& samples,
                    std::size_t timing_threads, const Executor& executor);

}  // namespace onnxquant
