#pragma once

#include "commands/options/stage_options.h"
#include "report/outcome.h"
#include "search/workloads/workload.h"

namespace onnxquant {

struct StagesResult {
  Model model;
  Outcome outcome;        ///< The caller adds the sizes.
  std::string plan_text;  ///< The content of the --save-plan file.
  Arguments settled;
};

/// Returns the sizes that a graph can have, and if it `measures`, the harm of each choice.
SizeOffers size_offers(Model model, const Arguments& settled, StageOptions options, Workload& workload, bool measures,
                       Log& log);

/// Takes one graph through the stages, from a loaded model to a checked one. Then it applies the gates, and gives
/// advice.
StagesResult run_and_assess(Model model, const Arguments& settled, StageOptions options, Workload& workload, Log& log);

}  // namespace onnxquant
