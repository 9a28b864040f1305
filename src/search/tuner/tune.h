#pragma once

#include "base/deadline.h"
#include "data/sources/open_samples.h"
#include "evaluation/gates.h"
#include "quant/plan/build_plan.h"
#include "search/tuner/trade_off.h"
#include "search/workloads/workload.h"

namespace onnxquant {

/// The options that only `quantize tune` has.
struct TuningOptions {
  std::filesystem::path state;
  std::filesystem::path pattern_cache;
  std::filesystem::path baseline;
  std::string latency_command;
  std::optional<double> latency_timeout;
};

struct TuningGoal {
  TuningOptions options;
  Deadline deadline;
  Threshold threshold;
  bool goes_by_final_output = true;  ///< Whether the threshold is for the executor's final output, if there is one.
  Gates gates;                       ///< The same, if the user has set it.
  std::optional<Labels> labels;
  std::size_t timing_threads = 1;
  /// The other options that the measurements depend on, as any text. A state is resumed only if this is unchanged.
  std::string settings;
};

/// Changes `inputs` from quantizing all that can be to the fastest placement that meets the threshold. It searches on
/// the calibration samples, and confirms the winner on `samples.check`. `source` is the user's unchanged model, whose
/// time is the one to beat, and `fingerprint` identifies it. `evidence` is called once the samples have been read.
TradeOff tune(PlanInputs& inputs, const TuningGoal& goal, const Model& source, const std::string& fingerprint,
              const SampleSplit& samples, const std::function<Evidence()>& evidence, Executor executor);

/// Fills `plan` with the matrices of the fastest mix of formats that meets the threshold in `check`.
TradeOff tune_blocks(const BlockJob& job, Workload& workload, const Check& check, const TuningGoal& goal, Plan& plan);

}  // namespace onnxquant
