#pragma once

#include "quant/algorithms/methods.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {

/// The files of --load-calibration, and the fingerprint of the source model, which ties them to it.
struct StoredStatistics {
  std::vector<std::filesystem::path> files;
  std::string fingerprint;
};

struct CalibrationNeeds {
  /// Whether to measure all float activations, for a search that tries other placements than the recipe's.
  bool every_tensor = false;
  /// It gets what its methods need from the samples. A plan may use its rewrites in any combination.
  MethodSetup* methods = nullptr;
  std::vector<Observer> observers;  ///< They join the first pass over all samples.
};

/// Loads or measures all that `build_plan` will need, usually in one pass over the samples. It starts from the
/// `placement` that the recipe gives without findings, and warns of nodes that the findings leave in float.
Calibration calibrate(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                      CalibrationNeeds needs, const Samples& samples, const StoredStatistics& stored,
                      const Executor& executor);

}  // namespace onnxquant
