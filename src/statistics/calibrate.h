#pragma once

#include <string>
#include <vector>

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/options.h"
#include "statistics/statistics.h"

namespace onnxquant {

struct CalibrationOptions {
  Detail detail = Detail::extent;
  std::size_t threads = 1;
  Provider provider = Provider::cpu;
};

/// Runs the model once over the samples, and keeps no activation. The result does not depend on `threads`.
Statistics calibrate(const Model& model, const std::vector<std::string>& tensors, const Samples& samples,
                     const CalibrationOptions& options, Log& log);

}  // namespace onnxquant
