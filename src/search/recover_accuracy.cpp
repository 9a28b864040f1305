#include "search/recover_accuracy.h"

#include "quant/algorithms/bias_correction.h"

namespace onnxquant {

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

std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, const Executor& executor) {
  Trials trials(inputs, setup.trial_samples, {}, executor);
  std::vector<MethodTrial> results;
  for (const AccuracyMethod method : listed(inputs.recipe.methods))
    results.push_back(try_method(method, setup, trials, executor));
  inputs = trials.inputs();
  return results;
}

}  // namespace onnxquant
