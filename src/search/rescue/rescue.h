#pragma once

#include "base/deadline.h"
#include "data/sources/open_samples.h"
#include "quant/calibrate.h"
#include "search/recover_accuracy.h"

namespace onnxquant {

/// What rescue must leave as it is. A field that is set holds the user's option that says so, as it would be typed.
struct RescueLimits {
  using KeptBy = std::optional<std::string>;

  KeptBy range_method;
  KeptBy per_tensor;
  KeptBy full_range;
  std::map<AccuracyMethod, std::string> without_methods;
  KeptBy activations;         ///< No layer may get wider activations.
  KeptBy weights;             ///< No layer may get wider weights.
  bool can_round = false;     ///< Whether GPTQ applies to the format.
  double least_db = poor_db;  ///< A result below this is rescued.
  Deadline deadline;          ///< Once it has passed, the best result so far is taken.

  /// Whether layers may do without their calibrated ranges.
  [[nodiscard]] bool allows_row_scales() const { return !activations && !range_method; }
  /// Rescue aims higher than that, on top of the margin for the samples' spread.
  [[nodiscard]] double goal_db() const { return least_db + 2; }
};

/// One change that rescue has made.
struct RescueStep {
  std::string name;
  BeforeAfter<double> sqnr_db;     ///< The worst output's SQNR on the trial samples.
  std::vector<std::string> nodes;  ///< The weighted nodes that it changes, unless it applies to the whole model.
};

struct RescueReport {
  BeforeAfter<double> sqnr_db;  ///< The worst output's SQNR in the check.
  std::vector<RescueStep> steps;
  std::vector<std::string> obstacles;  ///< The options that have ruled out a step.
  bool ran_out_of_time = false;
};

struct Rescue {
  std::optional<Candidate> candidate;  ///< It is empty if no allowed change has helped.
  RescueReport report;                 ///< The caller adds the figures of the check.
};

/// The run whose result was poor.
struct PoorRun {
  const Recipe* recipe = nullptr;
  Corrections corrections;
  const SampleSplit* samples = nullptr;
  StoredStatistics stored;
};

/// Searches for the least change to a run that lifts its result above `least_db` with a margin. It first tries what
/// costs nothing when the model runs, and then widens the most harmful layers. Only a deadline makes it read a clock.
/// `make_prepared` gives the prepared model, and is called only if there is something to try.
Rescue rescue(const std::function<Model()>& make_prepared, const PoorRun& run, const RescueLimits& limits,
              const Executor& executor);

}  // namespace onnxquant
