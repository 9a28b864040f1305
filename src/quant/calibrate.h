#pragma once

#include "quant/plan/build_plan.h"

namespace onnxquant {

/// The files of --load-calibration and --save-calibration.
struct CalibrationFiles {
  std::vector<std::filesystem::path> load;
  std::filesystem::path save;
  Edition edition = Edition::latest;  ///< How the model has been prepared.
};

struct CalibrationNeeds {
  /// Whether to measure all float activations, for a search that tries other placements than the recipe's.
  bool every_tensor = false;
  /// The rescalings that a plan may use, in any combination.
  Rewrites rewrites;
  /// Observers that share the first pass over the samples, which saves them a pass of their own.
  std::vector<Observer> observers;
};

/// Loads or measures all that `build_plan` will need, usually in one pass over the samples. It starts from the
/// `placement` that the recipe gives without findings, and warns of nodes that the findings leave in float. The file in
/// `files.save` gets every float tensor, and is written at once, so that a later failure does not lose the work.
/// `fingerprint` is that of the source model, and ties the files to it.
Calibration calibrate(const GraphIndex& prepared, const Recipe& recipe, const Placement& placement,
                      CalibrationNeeds needs, const Samples& samples, const CalibrationFiles& files,
                      const std::string& fingerprint, const Executor& executor);

}  // namespace onnxquant
