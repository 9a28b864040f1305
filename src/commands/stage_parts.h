#pragma once

#include "commands/stages.h"

// The stages that language models share with all other models. Only the two files that run stages may use them.

namespace onnxquant {

/// The facts about the user's original model that later stages need.
struct Source {
  std::string fingerprint;
  /// The result is checked against this. Without a check it is empty, so that it keeps no replaced weights alive.
  Model reference;
  Model outline;  ///< The model `without_weights`, which shows whether the runtime has its operators.
  bool is_valid = false;
  std::optional<ElementType> half_type;  ///< It is set if most of its weights are float16 or bfloat16.
};

/// A plan with its model, and what the accuracy methods have put into it.
struct Planned {
  Candidate candidate;
  Corrections corrections;
};

/// A plan that has been applied, and what the check has found.
struct Checked {
  Plan plan;
  Emission emission;
  Verification verification;
};

/// Prepares a normalized model, and makes its plan from the samples or reads it from --plan.
Planned plan_model(Model model, Source& source, const SampleSplit& samples, const StageOptions& options,
                   const Executor& executor, Outcome& outcome);

/// Applies a plan, and leaves the verification empty.
Checked apply_plan(Candidate candidate, const Source& source, const StageOptions& options, const Executor& executor);

/// Runs the stages from the text to the check for a normalized language model. It frees `source.reference`.
Checked run_decoder_stages(Model model, Source& source, const StageOptions& options, const Executor& executor,
                           Outcome& outcome);

}  // namespace onnxquant
