#pragma once

#include <optional>
#include <vector>

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/result.h"
#include "support/log.h"

namespace onnxquant {

struct VerificationOptions {
  std::size_t threads = 1;
  std::size_t timing_threads = 1;
  /// The quantized model runs without the runtime's fusions, and so is neither timed nor counted.
  bool as_written = false;
};

struct Verification {
  std::vector<OutputCloseness> outputs;
  std::optional<BeforeAfter<double>> latency_ms;
  /// The weighted nodes for which the runtime chose a kernel that reads codes.
  std::optional<std::size_t> integer_nodes;
};

/// Runs both models, fused as users run them, on at least one sample, and times them on the first.
Verification verify(const Model& reference, const Model& quantized, const Samples& samples,
                    const VerificationOptions& options, Log& log);

}  // namespace onnxquant
