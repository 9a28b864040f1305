#pragma once

#include <chrono>

#include "pipeline/job.h"
#include "pipeline/planner.h"
#include "tuning/trade_off.h"

namespace onnxquant {

/// Rejects what cannot be tuned, and fills in the defaults of `quantize tune`.
void settle_tuning(Job& job);

struct TuningInputs {
  const Model* source = nullptr;  ///< As the user has it, which is the time to beat.
  std::string identity;           ///< Its fingerprint.
  Samples held_out;
  std::chrono::steady_clock::time_point start;
};

/// Changes `ingredients`, which quantize all that can be, into those of the fastest placement that meets the job's bar.
TradeOff tune(Planner& planner, Ingredients& ingredients, const Job& job, const TuningInputs& inputs);

}  // namespace onnxquant
