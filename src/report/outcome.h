#pragma once

#include "data/sources/open_samples.h"
#include "search/recover_accuracy.h"
#include "search/tuner/trade_off.h"

namespace onnxquant {

/// Everything that the main job has to report about a run.
struct Outcome {
  Result result;
  Target target = Target::cpu;  ///< The plan's target.
  std::vector<MethodTrial> trials;
  std::optional<TradeOff> trade_off;    ///< Only `quantize tune` sets it.
  std::size_t calibration_samples = 0;  ///< The samples read. `result.samples` also counts loaded statistics.
  std::size_t checked_samples = 0;
  CheckedOn checked_on = CheckedOn::unseen_samples;
  /// The error message if the result misses --min-sqnr, in which case the model must not be written.
  std::optional<std::string> missed_gate;
};

}  // namespace onnxquant
