#pragma once

#include "quant/plan/build_plan.h"

namespace onnxquant {

/// The files of --load-calibration and --save-calibration.
struct CalibrationFiles {
  std::vector<std::filesystem::path> load;
  std::filesystem::path save;
};

struct CalibrationNeeds {
  /// For a search that tries other placements than the recipe's.
  bool every_tensor = false;
  /// Plans may use any of these.
  Rewrites rewrites;
  /// They see the first pass over the samples, which saves them a pass of their own.
  std::vector<Observer> observers;
};

/// Loads or measures all that `build_plan` will need, starting from the `placement` that the recipe gives without
/// findings. It warns of nodes that the findings leave in float. Most models take one pass over the samples. A file to
/// save gets every float tensor, and is written at once, so that a later failure does not lose the work.
/// `fingerprint` is that of the source model, which ties the files to it.
Calibration calibrate(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                      CalibrationNeeds needs, const Samples& samples, const CalibrationFiles& files,
                      const std::string& fingerprint, const Executor& executor);

}  // namespace onnxquant
