#pragma once

#include "commands/options/stage_options.h"
#include "report/outcome.h"

namespace onnxquant {

struct StagesResult {
  Model model;
  Outcome outcome;        ///< The caller adds the sizes, the warnings and the --min-sqnr verdict.
  std::string plan_text;  ///< The content of the --save-plan file.
};

/// Runs the main job's stages, from a loaded model to a checked one.
StagesResult run_stages(Model model, StageOptions options, const Executor& executor);

}  // namespace onnxquant
