#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/model.h"
#include "onnxquant/result.h"
#include "onnxquant/sample_reader.h"
#include "pipeline/job.h"
#include "pipeline/method_trial.h"
#include "pipeline/sample_sources.h"
#include "support/log.h"
#include "tuning/trade_off.h"

namespace onnxquant {

struct Outcome {
  Job job;  ///< With the defaults that were used.
  Model model;
  Result result;
  std::vector<MethodTrial> trials;
  std::optional<TradeOff> trade_off;  ///< Of `quantize tune`.
  std::string plan_text;              ///< For --save-plan.
  std::size_t checked_samples = 0;
  CheckedOn checked_on = CheckedOn::unseen_samples;
  /// Why the model must not be written, where it misses --min-sqnr.
  std::optional<std::string> missed_gate;
};

/// All between loading and saving, for a settled job. The sizes and the warnings of the result are left to the caller.
Outcome run_stages(Model source, const Job& job, SampleReader* reader, Log& log);

}  // namespace onnxquant
