#include "pipeline/stages.h"

#include "graph/check.h"
#include "graph/fingerprint.h"
#include "passes/override_inputs.h"
#include "passes/passes.h"
#include "passes/prepare.h"
#include "pipeline/advice.h"
#include "pipeline/calibration.h"
#include "pipeline/check_result.h"
#include "pipeline/recover_accuracy.h"
#include "pipeline/tune.h"
#include "quant/emit.h"
#include "quant/plan_file.h"
#include "support/error.h"

namespace onnxquant {
namespace {

bool stores_files(const Options& options) {
  return !options.plan.empty() || !options.save_plan.empty() || !options.save_calibration.empty() ||
         !options.load_calibration.empty();
}

// What is wrong with an edited plan is the caller's to mend.
Emission emit_stored(Model prepared, const Plan& plan, const Job& job) {
  try {
    rescale_channels(prepared, plan.rescalings);
    return emit(std::move(prepared), plan, *job.threads);
  } catch (const Error& error) {
    reject("{}: {}", job.plan.string(), error.what());
  }
}

// The prepared model ends here, and with it the weights that the draft has replaced.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
Draft make_draft(Model prepared, const Recipe& recipe, const Samples& samples, const TuningInputs& tuning,
                 Outcome& outcome, Log& log) {
  (recipe.placement ? recipe.placement->filter : recipe.float16->filter).warn_of_unmatched(prepared, log);
  Calibration calibration(prepared, tuning.identity, outcome.job, recipe.method.needs(), samples, log);
  Planner planner(prepared, recipe, calibration);
  Draft draft{.model = prepared};
  if (recipe.placement) {
    Recovery recovery = recover_accuracy(planner, outcome.job.tunes);
    if (outcome.job.tunes) outcome.trade_off = tune(planner, recovery.ingredients, outcome.job, tuning);
    draft = planner.draft(recovery.ingredients);
    outcome.trials = std::move(recovery.trials);
  }
  planner.finish(draft);
  outcome.result.samples = calibration.sample_count();
  return draft;
}

Outcome run_in_order(Model source, const Job& job, SampleReader* reader, Log& log) {
  const auto start = std::chrono::steady_clock::now();
  const std::string identity = stores_files(job) || !job.state.empty() ? fingerprint(source) : "";
  // The result is held against the model as the user has it. Without the check, nothing keeps the weights alive that
  // preparation replaces.
  Model reference = job.verify ? source : Model{};
  normalize(source);
  override_inputs(source, job.input_shape, job.batch_size);
  if (job.verify && overrides_shapes(job)) reference = source;
  const bool was_valid = !find_violation(source);

  const std::optional<Recipe> recipe = job.plan.empty() ? std::optional(make_recipe(job)) : std::nullopt;
  const bool calibrates =
      recipe && (job.tunes || recipe->methods.any() ||
                 (job.load_calibration.empty() && (recipe->needs_ranges() || !job.save_calibration.empty())));
  const SampleSources samples = open_samples(source, job, calibrates, reader, log);
  Plan plan = recipe ? Plan{} : read_plan(job.plan, identity, log);

  Model prepared = prepare(std::move(source), preparation_of(job), log);
  // The result never holds them, so no plan may.
  if (job.skip_optimization) drop_dead_nodes(prepared);

  Outcome outcome{.job = job, .checked_samples = samples.check.indices.size(), .checked_on = samples.checked_on};
  if (calibrates && !job.samples) outcome.job.samples = samples.calibration.indices.size();
  Result& result = outcome.result;
  if (recipe) {
    Draft draft = make_draft(std::move(prepared), *recipe, samples.calibration,
                             {&reference, identity, samples.check, start}, outcome, log);
    prepared = std::move(draft.model);
    plan = std::move(draft.plan);
  }
  if (!job.save_plan.empty()) outcome.plan_text = plan_text(plan, identity);

  Emission emission =
      recipe ? emit(std::move(prepared), plan, *job.threads) : emit_stored(std::move(prepared), plan, job);
  outcome.model = std::move(emission.model);
  result.qdq_nodes = emission.qdq_nodes;
  result.quantized_nodes = emission.quantized_nodes;
  result.float_nodes = std::move(emission.float_nodes);
  result.integer_ports = std::move(emission.integer_ports);
  for (const FloatNode& node : result.float_nodes) log.step("Node '{}' stays float: {}", node.name, node.reason);

  check_rules(outcome, plan.finish, was_valid, log);
  if (job.verify) measure(outcome, plan.finish, reference, samples.check, log);
  outcome.missed_gate = missed_gate(result, job, samples.checked_on, log);
  if (!outcome.missed_gate) advise(result, job, samples.checked_on, log);
  return outcome;
}

}  // namespace

Outcome run_stages(Model source, const Job& job, SampleReader* reader, Log& log) {
  try {
    return run_in_order(std::move(source), job, reader, log);
  } catch (const Error& error) {
    if (!overrides_shapes(job) || std::string_view(error.what()).find("the float model") == std::string_view::npos)
      throw;
    throw Error(error.kind(),
                fmt::format("{}\nSizes that are fixed inside the model, as in a Reshape, may not allow the "
                            "shapes of --batch-size or --input-shape.",
                            error.what()));
  }
}

}  // namespace onnxquant
