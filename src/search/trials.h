#pragma once

#include "evaluation/quality.h"
#include "quant/plan/build_plan.h"

namespace onnxquant {

/// The outcome of trying one change to a plan, such as an accuracy method.
struct MethodTrial {
  std::string name;
  std::size_t layers = 0;  ///< The number of layers that it would change. If that is 0, it was not tried.
  bool kept = false;
  /// The worst output's SQNR without and with this change, on top of the earlier ones that were kept.
  BeforeAfter<double> sqnr_db;
};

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

/// Holds the best plan so far, and tries changes to it on samples that those were not fitted to.
class Trials {
 public:
  /// `screen` may be empty; see `screen_samples`.
  Trials(PlanInputs inputs, Samples samples, Samples screen, const Executor& executor);

  [[nodiscard]] const PlanInputs& inputs() const { return best_; }
  /// These two describe the best plan, without the lowerings that change types, need a GPU or only save time.
  const Candidate& candidate();
  /// Does the same, but keeps no copy, so that the caller can free its weights.
  Candidate take_candidate();
  const Assessment& assessment();

  [[nodiscard]] Assessment assess(const PlanInputs& inputs);
  /// Keeps a change if it raises `Assessment::score_db` by at least `least_gain_db`.
  MethodTrial attempt(const std::string& name, std::size_t layers, const std::function<void(PlanInputs&)>& change,
                      double least_gain_db = 0);
  /// Makes `inputs` the best plan, whatever its assessment.
  void adopt(PlanInputs inputs, std::optional<Assessment> assessment = {});

 private:
  [[nodiscard]] Candidate build(PlanInputs inputs) const;
  Assessment assess(const Candidate& candidate, const Recipe& recipe);

  PlanInputs best_;
  std::array<Samples, 2> samples_;
  const Executor* executor_;
  // These are made when they are first needed, since most runs try nothing.
  std::vector<Evaluator> evaluators_;
  std::optional<Candidate> candidate_;
  std::optional<Assessment> assessment_;
};

}  // namespace onnxquant
