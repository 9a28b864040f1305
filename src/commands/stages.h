#pragma once

#include "commands/options/stage_options.h"
#include "report/outcome.h"

namespace onnxquant {

struct StagesResult {
  Model model;
  Outcome outcome;        ///< Without the sizes, the warnings and the gate, which are the caller's.
  std::string plan_text;  ///< For --save-plan.
};

/// The main job, from a loaded model to a checked one.
StagesResult run_stages(Model model, const StageOptions& options, const Executor& executor);

}  // namespace onnxquant
