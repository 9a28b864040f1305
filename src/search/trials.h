#pragma once

#include "quant/plan/build_plan.h"
#include "search/trial_judge.h"

namespace onnxquant {

/// The outcome of trying one change to a plan, such as an accuracy method.
struct MethodTrial {
  std::string name;
  std::size_t layers = 0;  ///< The number of layers that it would change. If that is 0, it was not tried.
  bool kept = false;
  /// The worst output's SQNR without and with this change, on top of the earlier ones that were kept.
  BeforeAfter<double> sqnr_db;
};

/// Holds the best plan so far, and tries changes to it on samples that those were not fitted to.
class Trials {
 public:
  Trials(PlanInputs inputs, TrialJudge judge, const Executor& executor);

  [[nodiscard]] const PlanInputs& inputs() const { return best_; }
  /// These two describe the best plan, without the lowerings that change types, need a GPU or only save time.
  const Candidate& candidate();
  /// Does the same, but keeps no copy, so that the caller can free its weights.
  Candidate take_candidate();
  const Assessment& assessment();

  [[nodiscard]] Assessment assess(const PlanInputs& inputs);
  /// Keeps a change if it raises `Assessment::score_db` by at least `least_gain_db`, or if it takes
  /// `Assessment::safe_db` to `goal_db`.
  MethodTrial attempt(const std::string& name, std::size_t layers, const std::function<void(PlanInputs&)>& change,
                      double least_gain_db = 0, std::optional<double> goal_db = {});
  /// Makes `inputs` the best plan, whatever its assessment.
  void adopt(PlanInputs inputs, std::optional<Assessment> assessment = {});

 private:
  [[nodiscard]] Candidate build(PlanInputs inputs) const;

  PlanInputs best_;
  TrialJudge judge_;
  const Executor* executor_;
  // These are made when they are first needed.
  std::optional<Candidate> candidate_;
  std::optional<Assessment> assessment_;
};

}  // namespace onnxquant
