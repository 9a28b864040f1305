#pragma once

#include "evaluation/quality.h"
#include "quant/plan/plan.h"

namespace onnxquant {

/// What a trial finds out about a plan.
struct Assessment {
  /// The SQNR of the scores before a final Softmax or ArgMax, by which two plans are compared. The error of
  /// probabilities depends on the odd sample that is near a tie, and so says little about which plan is better.
  double score_db = 0;
  double sqnr_db = 0;  ///< The SQNR of the outputs themselves.
  double safe_db = 0;  ///< The same with a margin, and no higher than on the screen samples.
  /// The scores' SQNR and the index of each trial sample and probe, and then of each screen sample.
  std::vector<std::pair<double, std::size_t>> samples;
  std::vector<double> output_noises;  ///< The relative noise of each output.
};

/// Returns `model` with the scores before each final Softmax or ArgMax as an output, in place of that node's result.
Model with_scores_as_outputs(Model model);

/// Holds quantized forms of a prepared model against its own outputs and scores.
class TrialJudge {
 public:
  /// `prepared` must outlive the judge. `screen` may be empty; see `screen_samples`.
  TrialJudge(const Model& prepared, Samples samples, Samples screen, const Executor& executor);

  /// With this observer in a pass over the prepared model, the judge need not load that model again. The judge must
  /// not move until the pass is over.
  Observer observer();

  /// If `is_fused` is false, each node runs as it is written.
  [[nodiscard]] Assessment assess(const Candidate& candidate, bool is_fused);

  [[nodiscard]] std::size_t sample_count() const { return samples_[0].indices.size(); }

 private:
  void take_reference(const Inference& reference);

  const Model* prepared_;
  std::array<Samples, 2> samples_;
  const Executor* executor_;
  std::vector<Evaluator> evaluators_;  // They are made after the observed pass, or else for the first trial.
};

}  // namespace onnxquant
