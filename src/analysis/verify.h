#pragma once

#include <vector>

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/result.h"

namespace onnxquant {

struct Verification {
  std::vector<OutputCloseness> outputs;
  BeforeAfter<double> latency_ms;
};

/// Runs both models, fused as users run them, on at least one sample, and times them on the first.
Verification verify(const Model& reference, const Model& quantized, const Samples& samples, std::size_t threads,
                    std::size_t timing_threads, Log& log);

}  // namespace onnxquant
