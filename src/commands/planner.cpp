#include "commands/planner.h"

#include "model/ops/operators.h"
#include "quant/placement/place.h"
#include "quant/plan/plan_file.h"
#include "runtime/dimension_names.h"
#include "runtime/statistics/statistics_file.h"

namespace onnxquant {
namespace {

void mend_dimension_names(Model& model, GraphRun& run) {
  Executor unblamed = run.executor;
  unblamed.source = nullptr;
  const SampleSplit& samples = run.samples;
  const auto renames = find_false_dimension_names(
      model, samples.calibration.indices.empty() ? samples.check : samples.calibration, unblamed);
  // Without shape inference, nothing would name the inner dimensions again, so names that look right are kept.
  if (run.options->preparation.symbolic_shapes || !renames.empty()) separate_dimension_names(model, renames);
  separate_dimension_names(run.source.reference, renames);
}

// It is a pass of its own, so that it cannot change the result.
void save_statistics(const Model& model, const GraphRun& run) {
  const StageOptions& options = *run.options;
  const std::string& fingerprint = run.source.fingerprint;
  const Statistics statistics =
      options.stored_statistics.empty()
          ? measure_every_tensor(model, options.preparation, run.samples.calibration, run.executor)
          : read_statistics(options.stored_statistics, fingerprint);
  options.save_statistics(statistics_text(statistics, fingerprint, options.preparation.edition));
}

Planned plan_from_file(Model model, const Source& source, const StageOptions& options, Log& log) {
  Candidate stored{std::move(model), read_plan(options.plan, source.fingerprint, log)};
  Preparation steps = options.preparation;
  steps.edition = stored.plan.edition;
  steps.fuses_norms = traits(stored.plan.target).needs_whole_norms;
  stored.model = stored.plan.matrices.empty() ? prepare_for_plans(std::move(stored.model), steps, log)
                                              : prepare_for_blocks(std::move(stored.model), steps);
  stored.plan.target = options.target.value_or(stored.plan.target);
  as_wrong_call(options.plan.string(), [&] { rescale_channels(stored.model, stored.plan.rescalings); });
  return {std::move(stored)};
}

Planned plan_in_blocks(Model model, GraphRun& run) {
  const auto& [decoder, recipe] = *run.options->blocks;
  Candidate candidate{prepare_for_blocks(std::move(model), run.options->preparation), recipe.empty_plan()};
  recipe.filter.warn_of_unmatched(candidate.model, *run.executor.log);
  const std::vector<WeightMatrix> matrices =
      select_matrices(GraphIndex(candidate.model), decoder, recipe, candidate.plan);
  const BlockJob job{&candidate.model, &decoder, &recipe, matrices, &run.executor};
  const auto measure = [&](FormatChoices& choices) { run.workload->measure_choices(job, choices); };
  const std::vector<BlockFormat> formats =
      recipe.max_bytes ? SizeBudget(job).most_faithful(measure) : recipe.formats_for(matrices);
  candidate.plan.matrices = run.workload->round_matrices(job, formats);
  run.executor.log->step("Rounded {} matrices", matrices.size());
  if (run.options->is_language_model)
    run.outcome.result.samples = run.workload->usage(run.samples, run.options->sample_uses).calibration_samples;
  return {std::move(candidate)};
}

// Takes the model by value, so that the float weights which the plan rescales are freed on return.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
Planned plan_from_samples(Model model, GraphRun& run) {
  const StageOptions& options = *run.options;
  const SampleSplit& samples = run.samples;
  const Executor& executor = run.executor;
  const Recipe& recipe = *options.recipe;
  recipe.filter().warn_of_unmatched(model, *executor.log);
  const GraphIndex index(model);
  const Samples fitted = options.sample_uses.calibration ? samples.calibration : Samples{};

  const Placement placement = recipe.placement ? place(index, *recipe.target, *recipe.placement) : Placement{};
  MethodSetup methods = set_up_methods(index, recipe, placement, fitted, samples.for_trials(), executor);
  const Calibration calibration =
      calibrate(index, recipe, placement, {options.tuning.has_value(), methods.rewrites, methods.observers()}, fitted,
                {options.stored_statistics, run.source.fingerprint}, executor);
  run.outcome.result.samples = calibration.statistics.samples;
  run.outcome.has_random_ranges = samples.checked_on == CheckedOn::random_inputs && recipe.placement &&
                                  recipe.placement->format.activation && options.stored_statistics.empty();

  PlanInputs inputs{&index, &calibration, recipe};
  run.outcome.trials = recover_accuracy(inputs, std::move(methods), executor);
  if (options.tuning)
    run.outcome.trade_off =
        tune(inputs, *options.tuning, run.source.reference, run.source.fingerprint, samples, executor);
  return {build_plan(inputs, executor.threads), inputs.corrections};
}

}  // namespace

Model prepare_for_plans(Model model, const Preparation& steps, Log& log) {
  model = prepare(std::move(model), steps, run_constants, log);
  // The result never holds nodes that nothing reads, so no plan may name them.
  if (!steps.optimization) drop_dead_nodes(model);
  return model;
}

Statistics measure_every_tensor(Model model, const Preparation& steps, const Samples& samples,
                                const Executor& executor) {
  if (samples.indices.empty()) return {};
  model = prepare_for_plans(std::move(model), steps, *executor.log);
  const std::array requests{unscaled(float_activations(GraphIndex(model)))};
  return collect_statistics(model, requests, Detail::histogram, samples, executor).front();
}

Planned choose_plan(Model model, GraphRun& run) {
  const StageOptions& options = *run.options;
  if (!options.blocks) mend_dimension_names(model, run);
  if (options.save_statistics) save_statistics(model, run);
  if (!options.recipe) return plan_from_file(std::move(model), run.source, options, *run.executor.log);
  if (!options.blocks) model = prepare_for_plans(std::move(model), options.preparation, *run.executor.log);
  return options.blocks ? plan_in_blocks(std::move(model), run) : plan_from_samples(std::move(model), run);
}

}  // namespace onnxquant
