#include "commands/planner.h"

#include "model/ops/operators.h"
#include "quant/blocks/measure_cache.h"
#include "quant/placement/place.h"
#include "quant/plan/plan_file.h"
#include "runtime/dimension_names.h"
#include "runtime/statistics/statistics_file.h"
#include "search/rescue/finer_routing.h"
#include "search/size/weight_widths.h"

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

Planned plan_from_file(Model model, GraphRun& run) {
  const StageOptions& options = *run.options;
  Log& log = *run.executor.log;
  Candidate stored{std::move(model), read_plan(options.plan, run.source.fingerprint, log)};
  if (stored.plan.matrices.empty()) mend_dimension_names(stored.model, run);
  run.has_int8_cache = !stored.plan.lowerings.cache_scales.empty();
  Preparation steps = options.preparation;
  steps.edition = stored.plan.edition;
  steps.fuses_norms = traits(stored.plan.target).needs_whole_norms;
  stored.model = stored.plan.matrices.empty() ? prepare_for_plans(std::move(stored.model), steps, log)
                                              : prepare_for_blocks(std::move(stored.model), steps);
  stored.plan.target = options.target.value_or(stored.plan.target);
  as_wrong_call(options.plan.string(),
                [&] { rescale_channels(stored.model, stored.plan.rescalings, run.executor.threads); });
  return {std::move(stored)};
}

// A decoder that is prepared for blocks, with the matrices that the options select.
struct BlockCandidate {
  BlockCandidate(Model model, const GraphRun& run)
      : candidate{prepare_for_blocks(std::move(model), run.options->preparation),
                  run.options->blocks->recipe.empty_plan()} {
    const BlockOptions& blocks = *run.options->blocks;
    selection = select_matrices(GraphIndex(candidate.model), blocks.decoder, blocks.recipe, candidate.plan);
    job = {&candidate.model, &blocks.decoder, &blocks.recipe, selection.matrices, selection.mixtures, &run.executor};
  }
  BlockCandidate(const BlockCandidate&) = delete;
  BlockCandidate& operator=(const BlockCandidate&) = delete;

  Candidate candidate;
  MatrixSelection selection;
  BlockJob job;
};

std::vector<BlockFormat> formats_within(const SizeLimit& limit, const BlockCandidate& blocks, Workload& workload) {
  SizeOffers offers = block_offers(blocks.job, blocks.candidate.plan.lowerings);
  if (limit.choices) {
    offers.choices = *limit.choices;
  } else if (offers.must_choose(limit.bytes)) {
    workload.measure_choices(blocks.job, offers.choices);
  }
  return offers.formats_of(offers.pick(limit.bytes));
}

void tune_or_adopt(const BlockJob& job, Plan& plan, GraphRun& run) {
  std::map<std::string, BlockFormat>* tuned = run.options->tuned_formats;
  const auto identities =
      tuned ? identities_of(job, job.recipe->formats_for(job.matrices)) : std::vector<std::string>{};
  std::vector<BlockFormat> adopted;
  for (const std::string& identity : identities) {
    if (tuned->contains(identity)) adopted.push_back(tuned->at(identity));
  }
  if (!adopted.empty() && adopted.size() == job.matrices.size()) {
    plan.matrices = run.workload->round_matrices(job, adopted);
    return;
  }
  run.outcome.trade_off = tune_blocks(job, *run.workload, run.checker(), *run.options->tuning, plan);
  for (std::size_t at = 0; at < identities.size(); ++at) (*tuned)[identities[at]] = plan.matrices[at].weight.format;
}

Planned plan_in_blocks(Model model, GraphRun& run) {
  const StageOptions& options = *run.options;
  BlockCandidate blocks(std::move(model), run);
  auto& [candidate, selection, job] = blocks;
  const std::span matrices = job.matrices;
  if (options.blocks->has_int8_cache) candidate.plan.lowerings.cache_scales = run.workload->cache_scales(job);
  job.recipe->filter.warn_of_unmatched(candidate.model, *run.executor.log);
  run.has_int8_cache = options.blocks->has_int8_cache;
  if (options.tuning) {
    tune_or_adopt(job, candidate.plan, run);
  } else {
    const auto formats =
        options.size ? formats_within(*options.size, blocks, *run.workload) : job.recipe->formats_for(matrices);
    candidate.plan.matrices = run.workload->round_matrices(job, formats);
  }
  run.executor.log->step("Rounded {} matrices", matrices.size());
  if (run.options->is_language_model)
    run.outcome.result.samples = run.workload->usage(run.samples, run.options->sample_uses).calibration_samples;
  auto finer = options.blocks->has_rescue && !options.size ? with_finer_routing(candidate) : std::nullopt;
  return {.candidate = std::move(candidate), .finer_routing = std::move(finer)};
}

WeightWidths measured_widths(const GraphIndex& index, const GraphRun& run) {
  const SizeLimit& limit = *run.options->size;
  WeightWidths widths(index, *run.options->recipe, run.executor);
  if (limit.choices) {
    widths.offers.choices = *limit.choices;
  } else if (widths.offers.must_choose(limit.bytes)) {
    widths.measure(run.samples.calibration);
  }
  return widths;
}

// Takes the model by value, so that the float weights which the plan rescales are freed on return.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
Planned plan_from_samples(Model model, GraphRun& run) {
  const StageOptions& options = *run.options;
  const SampleSplit& samples = run.samples;
  const Executor& executor = run.executor;
  options.recipe->filter().warn_of_unmatched(model, *executor.log);
  const GraphIndex index(model);
  const auto widths = options.size ? std::optional(measured_widths(index, run)) : std::nullopt;
  const Recipe recipe = widths ? widths->recipe_within(options.size->bytes) : *options.recipe;
  const Samples fitted = options.sample_uses.calibration ? samples.calibration : Samples{};

  const Placement placement = recipe.placement ? place(index, *recipe.target, *recipe.placement) : Placement{};
  MethodSetup methods = set_up_methods(index, recipe, placement, fitted, samples.for_trials(), executor);
  TrialJudge judge(model, methods.trial_samples, {}, executor);
  CalibrationNeeds needs{options.tuning.has_value(), &methods};
  if (methods.search || methods.gptq_layers) needs.observers.push_back(judge.observer());
  const Calibration calibration = calibrate(index, recipe, placement, std::move(needs), fitted,
                                            {options.stored_statistics, run.source.fingerprint}, executor);
  run.outcome.result.samples = calibration.statistics.samples;
  run.outcome.has_random_ranges = samples.checked_on == CheckedOn::random_inputs && recipe.placement &&
                                  recipe.placement->format.activation && options.stored_statistics.empty();

  PlanInputs inputs{&index, &calibration, recipe};
  const bool may_scale_rows = options.rescue && options.rescue->allows_row_scales();
  run.outcome.trials = recover_accuracy(inputs, std::move(methods), std::move(judge), executor,
                                        may_scale_rows ? std::optional(options.rescue->least_db) : std::nullopt);
  if (widths) widths->shrink_to(options.size->bytes, inputs);
  if (options.tuning) {
    const auto evidence = [&] { return run.workload->usage(samples, options.sample_uses).evidence; };
    run.outcome.trade_off =
        tune(inputs, *options.tuning, run.source.reference, run.source.fingerprint, samples, evidence, executor);
  }
  Planned planned{build_plan(inputs, executor.threads), inputs.corrections};
  for (const Quantizer& quantizer : planned.candidate.plan.quantizers) {
    if (widths && quantizer.is_weight) ++run.outcome.weights_by_bits[traits(quantizer.format.type).bits];
  }
  return planned;
}

}  // namespace

const Check& GraphRun::checker() {
  if (check) return check;
  // The check can free the float model's weights once the runtime has them.
  if (!options->rescue) executor.source = nullptr;
  VerifyOptions own = options->check;
  own.has_long_context = has_int8_cache;
  if (options->rescue) own.rescued_below_db = options->rescue->least_db;
  return check = workload->check(options->rescue ? source.reference : std::exchange(source.reference, {}), samples, own,
                                 executor);
}

SizeOffers offer_sizes(Model model, bool measures, GraphRun& run) {
  const StageOptions& options = *run.options;
  if (options.blocks) {
    const BlockCandidate blocks(std::move(model), run);
    Lowerings lowerings = blocks.candidate.plan.lowerings;
    if (options.blocks->has_int8_cache) lowerings.cache_scales = measure_cache(blocks.job, {});
    SizeOffers offers = block_offers(blocks.job, lowerings);
    offers.identities = identities_of(blocks.job, options.blocks->recipe.formats_for(blocks.job.matrices));
    offers.identities.resize(offers.choices.size());
    if (measures) run.workload->measure_choices(blocks.job, offers.choices);
    return offers;
  }
  if (measures) mend_dimension_names(model, run);
  model = prepare_for_plans(std::move(model), options.preparation, *run.executor.log);
  const GraphIndex index(model);
  WeightWidths widths(index, *options.recipe, run.executor);
  if (measures) widths.measure(run.samples.calibration);
  return widths.offers;
}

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
  if (!options.recipe) return plan_from_file(std::move(model), run);
  if (!options.blocks) mend_dimension_names(model, run);
  if (options.save_statistics) save_statistics(model, run);
  if (!options.blocks) model = prepare_for_plans(std::move(model), options.preparation, *run.executor.log);
  return options.blocks ? plan_in_blocks(std::move(model), run) : plan_from_samples(std::move(model), run);
}

}  // namespace onnxquant
