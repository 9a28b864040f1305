#include "search/trials.h"

namespace onnxquant {

Trials::Trials(PlanInputs inputs, TrialJudge judge, const Executor& executor)
    : best_(std::move(inputs)), judge_(std::move(judge)), executor_(&executor) {}

Candidate Trials::build(PlanInputs inputs) const {
  inputs.recipe.float16.reset();
  inputs.recipe.lowerings.integer_io = false;
  inputs.recipe.lowerings.gemm_float8.reset();
  // These change no value, but would hide the scores before a final Softmax.
  inputs.recipe.lowerings.float_forms = false;
  return build_plan(inputs, executor_->threads);
}

const Candidate& Trials::candidate() {
  if (!candidate_) candidate_ = build(best_);
  return *candidate_;
}

Candidate Trials::take_candidate() {
  candidate();
  return *std::exchange(candidate_, std::nullopt);
}

const Assessment& Trials::assessment() {
  if (!assessment_) assessment_ = judge_.assess(candidate(), best_.recipe.is_evaluated_fused());
  return *assessment_;
}

Assessment Trials::assess(const PlanInputs& inputs) {
  return judge_.assess(build(inputs), inputs.recipe.is_evaluated_fused());
}

MethodTrial Trials::attempt(const std::string& name, std::size_t layers, const std::function<void(PlanInputs&)>& change,
                            double least_gain_db, std::optional<double> goal_db) {
  MethodTrial trial{.name = name, .layers = layers};
  if (layers == 0) return trial;
  const double before = assessment().score_db;
  // Each candidate may hold a rescaled copy of the weights, and building one again takes little time.
  candidate_.reset();
  PlanInputs next = best_;
  change(next);
  Candidate changed = build(next);
  Assessment found = judge_.assess(changed, next.recipe.is_evaluated_fused());
  trial.sqnr_db = {before, found.score_db};
  trial.kept = found.score_db >= before + least_gain_db || (goal_db && found.safe_db >= *goal_db);
  executor_->log->step("{} {}: {:.2f} dB -> {:.2f} dB on {}", trial.kept ? "Kept" : "Dropped", name, before,
                       found.score_db, counted(judge_.sample_count(), "sample"));
  if (trial.kept) {
    adopt(std::move(next), std::move(found));
    candidate_ = std::move(changed);
  }
  return trial;
}

void Trials::adopt(PlanInputs inputs, std::optional<Assessment> assessment) {
  best_ = std::move(inputs);
  assessment_ = std::move(assessment);
  candidate_.reset();
}

}  // namespace onnxquant
