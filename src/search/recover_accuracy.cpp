#include "search/recover_accuracy.h"

#include "quant/algorithms/bias_correction.h"

namespace onnxquant {
namespace {

// Row scales weaken a layer's smoothing, and so change the weights that GPTQ has rounded.
std::shared_ptr<const RoundedWeights> without_resmoothed(RoundedWeights roundings, const Plan& plan) {
  for (const Rescaling& part : plan.rescalings) {
    if (part.side == Rescaling::Side::inserted && std::ranges::count(plan.row_scaled, part.node) > 0)
      roundings.erase(part.node);
  }
  return std::make_shared<const RoundedWeights>(std::move(roundings));
}

}  // namespace

std::vector<AccuracyMethod> listed(const Methods& methods) {
  std::vector<AccuracyMethod> list;
  if (methods.equalize) list.push_back(AccuracyMethod::equalize);
  if (methods.smooth) list.push_back(AccuracyMethod::smooth);
  if (methods.gptq) list.push_back(AccuracyMethod::gptq);
  if (methods.bias_correction) list.push_back(AccuracyMethod::bias_correction);
  return list;
}

MethodTrial try_method(AccuracyMethod method, MethodSetup& setup, Trials& trials, const Executor& executor,
                       double least_gain_db) {
  if (method == AccuracyMethod::gptq) {
    const auto roundings = std::make_shared<RoundedWeights>(
        setup.gptq_layers->round(GraphIndex(trials.candidate().model), trials.candidate().plan, executor));
    executor.log->step("Rounded {}", counted(roundings->size(), "weight"));
    return trials.attempt(
        "gptq", roundings->size(), [&](PlanInputs& next) { next.corrections.roundings = roundings; }, least_gain_db);
  }
  if (method == AccuracyMethod::bias_correction) {
    trials.assessment();  // It needs the candidate, which would otherwise have to be built again.
    const BiasShifts shifts = correct_biases(trials.take_candidate(), setup.bias_samples, executor,
                                             rescaled_means(setup.bias_means, trials.inputs().corrections.rewrites));
    return trials.attempt(
        "bias_correction", shifts.size(), [&](PlanInputs& next) { next.corrections.bias_shifts = shifts; },
        least_gain_db);
  }
  const auto& rewrite = method == AccuracyMethod::equalize ? setup.rewrites.front() : setup.rewrites.back();
  return trials.attempt(
      rewrite->method, rewrite->groups, [&](PlanInputs& next) { next.corrections.rewrites.push_back(rewrite); },
      least_gain_db);
}

MethodTrial try_row_scales(const MethodSetup& setup, Trials& trials, const Executor& executor, double goal_db) {
  constexpr double clear_gain_db = 1.5;
  PlanInputs changed = trials.inputs();
  Corrections& corrections = changed.corrections;
  if (corrections.scales_rows || !changed.recipe.target->restores_weights || changed.recipe.float16) return {};
  corrections.scales_rows = true;
  corrections.bias_shifts.clear();
  // A rescaling that only made more values clip gains now. But GPTQ's results are for the weights as they are.
  if (!corrections.roundings) {
    corrections.rewrites = setup.rewrites;
    std::erase_if(corrections.rewrites, [](const auto& rewrite) { return rewrite->groups == 0; });
  }
  std::size_t layers = 0;
  if (const Candidate placed = rescale_and_place(changed, executor.threads); is_calibrated(placed, changed)) {
    layers = placed.plan.row_scaled.size();
    if (corrections.roundings) corrections.roundings = without_resmoothed(*corrections.roundings, placed.plan);
  }
  return trials.attempt("row_scales", layers, [&](PlanInputs& next) { next = changed; }, clear_gain_db, goal_db);
}

std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, TrialJudge judge,
                                          const Executor& executor, std::optional<double> least_db) {
  Trials trials(inputs, std::move(judge), executor);
  std::vector<MethodTrial> results;
  const auto scale_rows_if_short_by = [&](double shortfall_db) {
    if (!least_db || trials.assessment().safe_db >= *least_db - shortfall_db) return;
    MethodTrial trial = try_row_scales(setup, trials, executor, *std::exchange(least_db, std::nullopt));
    if (trial.layers > 0) results.push_back(std::move(trial));
  };
  const std::vector<AccuracyMethod> methods = listed(inputs.recipe.methods);
  const auto weight_methods = std::ranges::lower_bound(methods, AccuracyMethod::gptq);
  for (const AccuracyMethod method : std::span(methods.begin(), weight_methods))
    results.push_back(try_method(method, setup, trials, executor));
  if (weight_methods != methods.end()) {
    // The weights and biases are best fitted to the form that the result will have. But that fitting often wins a few
    // dB, and unlike row scales it costs no time in a run.
    constexpr double within_reach_db = 3;
    scale_rows_if_short_by(within_reach_db);
    for (const AccuracyMethod method : std::span(weight_methods, methods.end()))
      results.push_back(try_method(method, setup, trials, executor));
    const bool had_shifts = !trials.inputs().corrections.bias_shifts.empty();
    scale_rows_if_short_by(0);
    if (had_shifts && trials.inputs().corrections.bias_shifts.empty())
      results.push_back(try_method(AccuracyMethod::bias_correction, setup, trials, executor));
  }
  inputs = trials.inputs();
  // Row scales may have brought back a rewrite that was dropped.
  for (const auto& rewrite : inputs.corrections.rewrites)
    std::ranges::find(results, rewrite->method, &MethodTrial::name)->kept = true;
  return results;
}

}  // namespace onnxquant
