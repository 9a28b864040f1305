// The main job. Read it from the bottom: `run_stages` and `plan_from_samples` call the stages in their order.

#include "commands/stages.h"

#include "evaluation/verify.h"
#include "model/graph/check.h"
#include "model/graph/fingerprint.h"
#include "quant/placement/place.h"
#include "quant/plan/plan_file.h"

namespace onnxquant {
namespace {

// The facts about the user's original model that later stages need.
struct Source {
  std::string fingerprint;
  // The result is checked against this. Without a check it is empty, so that it keeps no replaced weights alive.
  Model reference;
  bool is_valid = false;
};

Source normalize_source(Model& model, const StageOptions& options) {
  Source source{options.needs_fingerprint ? fingerprint(model) : "", options.sample_uses.check ? model : Model{}};
  model = normalized(std::move(model), options.shapes);
  if (options.sample_uses.check && options.shapes.any()) source.reference = model;
  source.is_valid = !find_violation(model);
  return source;
}

Model prepare_for_plans(Model model, const Preparation& steps, Log& log) {
  model = prepare(std::move(model), steps, run_constants, log);
  // The result never holds nodes that nothing reads, so no plan may name them.
  if (!steps.optimization) drop_dead_nodes(model);
  return model;
}

Candidate plan_from_file(Model model, const Source& source, const StageOptions& options, Log& log) {
  Candidate stored{std::move(model), read_plan(options.plan, source.fingerprint, log)};
  stored.plan.target = options.target.value_or(stored.plan.target);
  as_wrong_call(options.plan.string(), [&] { rescale_channels(stored.model, stored.plan.rescalings); });
  return stored;
}

// If a plan from a file does not fit the model, that is reported as the user's error.
Emission emit_plan(Model model, const Plan& plan, const StageOptions& options, const Executor& executor) {
  for (const std::string& warning : plan.warnings) executor.log->warn("{}", warning);
  const auto run = [&] { return emit(std::move(model), plan, executor.threads); };
  Emission emission = options.recipe ? run() : as_wrong_call(options.plan.string(), run);
  for (const auto& [name, reason] : emission.float_nodes) executor.log->step("Node '{}' stays float: {}", name, reason);
  return emission;
}

Model fill_outcome(Emission emission, Verification verification, const SampleSplit& samples, Outcome& outcome) {
  outcome.calibration_samples = samples.calibration.indices.size();
  outcome.checked_samples = samples.check.indices.size();
  outcome.checked_on = samples.checked_on;
  outcome.result = {.samples = outcome.result.samples,
                    .qdq_nodes = emission.qdq_nodes,
                    .quantized_nodes = emission.quantized_nodes,
                    .integer_nodes = verification.integer_nodes,
                    .latency_ms = verification.latency_ms,
                    .outputs = std::move(verification.outputs),
                    .float_nodes = std::move(emission.float_nodes),
                    .integer_ports = std::move(emission.integer_io)};
  return std::move(emission.model);
}

// Takes the model by value, so that the float weights which the plan rescales are freed on return.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
Candidate plan_from_samples(Model model, const Source& source, const SampleSplit& samples, const StageOptions& options,
                            const Executor& executor, Outcome& outcome) {
  const Recipe& recipe = *options.recipe;
  recipe.filter().warn_of_unmatched(model, *executor.log);
  const GraphIndex index(model);

  const Placement placement = recipe.placement ? place(index, *recipe.target, *recipe.placement) : Placement{};
  MethodSetup methods = set_up_methods(index, recipe, placement, samples.calibration, executor);
  const Calibration calibration =
      calibrate(index, recipe, placement, {options.tuning.has_value(), methods.rewrites, methods.observers()},
                samples.calibration, options.calibration_files, source.fingerprint, executor);
  outcome.result.samples = calibration.statistics.samples;

  PlanInputs inputs{&index, &calibration, recipe};
  outcome.trials = recover_accuracy(inputs, std::move(methods), executor);
  if (options.tuning)
    outcome.trade_off = tune(inputs, *options.tuning, source.reference, source.fingerprint, samples, executor);
  return build_plan(inputs, executor.threads);
}

}  // namespace

StagesResult run_stages(Model model, const StageOptions& options, const Executor& executor) {
  Log& log = *executor.log;
  StagesResult done;

  const Source source = normalize_source(model, options);
  const SampleSplit samples = open_samples(model, options.data, options.sample_uses, log);
  model = prepare_for_plans(std::move(model), options.preparation, log);
  auto [rescaled, plan] = options.recipe
                              ? plan_from_samples(std::move(model), source, samples, options, executor, done.outcome)
                              : plan_from_file(std::move(model), source, options, log);
  Emission emission = emit_plan(std::move(rescaled), plan, options, executor);
  check_rules(emission.model, plan, source.is_valid, log);
  Verification verification;
  if (options.sample_uses.check)
    verification = verify(source.reference, emission, plan.lowerings, samples.check, options.timing_threads, executor);

  if (options.saves_plan) done.plan_text = plan_text(plan, source.fingerprint);
  done.outcome.target = plan.target;
  done.model = fill_outcome(std::move(emission), std::move(verification), samples, done.outcome);
  return done;
}

}  // namespace onnxquant
