#pragma once

#include "commands/options/stage_options.h"
#include "report/outcome.h"
#include "search/workloads/workload.h"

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

/// What the stages of one graph share.
struct GraphRun {
  const StageOptions* options = nullptr;
  Workload* workload = nullptr;
  Source source;
  Executor executor;
  SampleSplit samples;
  Outcome outcome;
  Check check;
  bool has_int8_cache = false;  ///< Whether the plan has one, which the check must know before it is set up.

  /// Returns the check, which is set up on the first call. Unless rescue may need `source.reference`, the check takes
  /// it.
  const Check& checker();
};

/// A plan with its model, and what the accuracy methods have put into it.
struct Planned {
  Candidate candidate;
  Corrections corrections;
  std::optional<Candidate> finer_routing;  ///< What rescue can try for a mixture of experts.
};

/// Prepares a normalized model, and makes its plan or reads it from --plan.
Planned choose_plan(Model model, GraphRun& run);

/// Prepares a normalized model in the same way, and returns the sizes that its plan can have.
SizeOffers offer_sizes(Model model, bool measures, GraphRun& run);

Model prepare_for_plans(Model model, const Preparation& steps, Log& log);

/// Measures every float tensor of a normalized model, so that the statistics serve any format.
Statistics measure_every_tensor(Model model, const Preparation& steps, const Samples& samples,
                                const Executor& executor);

}  // namespace onnxquant
