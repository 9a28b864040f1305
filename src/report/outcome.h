#pragma once

#include "data/sources/open_samples.h"
#include "search/recover_accuracy.h"
#include "search/tuner/trade_off.h"

namespace onnxquant {

/// All that the main job has to tell about a run.
struct Outcome {
  Result result;
  Target target = Target::cpu;  ///< That of the plan.
  std::vector<MethodTrial> trials;
  std::optional<TradeOff> trade_off;    ///< Set by `quantize tune`.
  std::size_t calibration_samples = 0;  ///< Those that were read. `result.samples` also counts loaded statistics.
  std::size_t checked_samples = 0;
  CheckedOn checked_on = CheckedOn::unseen_samples;
  /// Why the model must not be written, where it misses --min-sqnr.
  std::optional<std::string> missed_gate;
};

}  // namespace onnxquant
