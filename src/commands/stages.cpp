// The main job. Read it from the bottom: `run_stages`, `run_general_stages` and `plan_from_samples` call the stages in
// their order.

#include "commands/stage_parts.h"
#include "evaluation/check_loading.h"
#include "model/graph/check.h"
#include "model/graph/fingerprint.h"
#include "model/ops/operators.h"
#include "quant/lowering/lowering.h"
#include "quant/placement/place.h"
#include "quant/plan/plan_file.h"
#include "runtime/dimension_names.h"
#include "runtime/statistics/statistics_file.h"
#include "search/run_samples.h"

namespace onnxquant {
namespace {

std::optional<ElementType> half_type_of(const Model& model) {
  std::map<ElementType, std::uint64_t> bytes;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Initializer& stored : graph.initializers) bytes[stored.tensor.type()] += stored.tensor.data().size();
  });
  for (const ElementType type : {ElementType::float16, ElementType::bfloat16}) {
    if (bytes[type] > bytes[ElementType::float32]) return type;
  }
  return std::nullopt;
}

Source normalize_source(Model& model, const StageOptions& options) {
  Source source{options.needs_fingerprint ? fingerprint(model) : "", options.sample_uses.check ? model : Model{}};
  model = normalized(std::move(model), options.shapes);
  // Random draws and replayed sizes go by names, which only a normalized model is sure to have.
  if (options.sample_uses.check &&
      (options.shapes.any() || has_random_generator(model.graph) || !rounded_sizes(model).empty()))
    source.reference = model;
  source.outline = without_weights(model);
  source.is_valid = !find_violation(model);
  source.half_type = half_type_of(model);
  // CPUs have next to no kernels for bfloat16. A language model's check widens it by itself.
  if (options.sample_uses.check && source.half_type == ElementType::bfloat16 && !options.decoder)
    widen_weights(source.reference = model, ElementType::bfloat16);
  if (options.part.start) model = normalized(*options.part.start);
  return source;
}

void mend_dimension_names(Model& model, Source& source, const SampleSplit& samples, const Preparation& steps,
                          const Executor& executor) {
  Executor unblamed = executor;
  unblamed.source = nullptr;
  const auto renames = find_false_dimension_names(
      model, samples.calibration.indices.empty() ? samples.check : samples.calibration, unblamed);
  // Without shape inference, nothing would name the inner dimensions again, so names that look right are kept.
  if (steps.symbolic_shapes || !renames.empty()) separate_dimension_names(model, renames);
  separate_dimension_names(source.reference, renames);
}

Model prepare_for_plans(Model model, const Preparation& steps, Log& log) {
  model = prepare(std::move(model), steps, run_constants, log);
  // The result never holds nodes that nothing reads, so no plan may name them.
  if (!steps.optimization) drop_dead_nodes(model);
  return model;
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

Checked emit_and_verify(Candidate candidate, const Source& source, const SampleSplit& samples,
                        const StageOptions& options, const Executor& executor) {
  Checked result = apply_plan(std::move(candidate), source, options, executor);
  if (options.sample_uses.check) {
    result.verification = verify(source.reference, result.emission, result.plan, samples,
                                 {options.needs_margins, options.timing_threads, options.task}, executor);
  }
  return result;
}

// Replaces a poor `result` by the rescued one, if the check agrees that it is better.
RescueReport rescue_result(Checked& result, Corrections corrections, const Source& source, const SampleSplit& samples,
                           const StageOptions& options, const Executor& executor) {
  executor.log->step("Rescuing a result of {:.1f} dB, or {:.1f} with a margin", result.verification.sqnr_db,
                     result.verification.safe_db);
  // The model is prepared anew, since keeping it would cost every good result its memory.
  const auto prepared = [&] {
    return prepare_for_plans(normalized(source.reference), options.preparation, *executor.log);
  };
  const PoorRun run{&*options.recipe, std::move(corrections), &samples, options.calibration_files.load,
                    source.fingerprint};
  auto [candidate, report] = rescue(prepared, run, *options.rescue, executor);
  report.sqnr_db.before = result.verification.sqnr_db;
  if (candidate) {
    Checked rescued = emit_and_verify(std::move(*candidate), source, samples, options, executor);
    if (rescued.verification.safe_db > result.verification.safe_db) {
      for (std::size_t at = 0; OutputCheck& output : rescued.verification.outputs)
        output.has_mended_labels = result.verification.outputs[at++].accuracy.agreement.value_or(1) < 1;
      result = std::move(rescued);
    } else {
      report.steps.clear();
    }
  }
  report.sqnr_db.after = result.verification.sqnr_db;
  return report;
}

// The result itself has run, so a form of it that the runtime refuses does not end the job.
std::optional<RescueReport> try_rescue(Checked& result, Corrections corrections, const Source& source,
                                       const SampleSplit& samples, const StageOptions& options,
                                       const Executor& executor) {
  try {
    return rescue_result(result, std::move(corrections), source, samples, options, executor);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed) throw;
    executor.log->warn("Rescue failed, so the result is left as it was: {}", error.what());
    return std::nullopt;
  }
}

Model fill_outcome(Checked checked, Outcome& outcome, Log& log) {
  auto& [plan, emission, verification] = checked;
  for (const std::string& warning : plan.warnings) log.warn("{}", warning);
  for (const auto& [name, reason] : emission.float_nodes) log.step("Node '{}' stays float: {}", name, reason);
  outcome.target = plan.target;
  outcome.has_float16 = emission.has_float16;
  outcome.faster_in_float = plan.faster_in_float;
  outcome.language_model = verification.language_model;
  outcome.task_metric = verification.task_metric;
  outcome.final_db = verification.final_db;
  for (const auto& [nodes, weight] : plan.matrices) {
    outcome.matrices.push_back({nodes, weight.format, weight.input_factors.size() > 0,
                                BlockShapes(weight.format, weight.inputs, weight.outputs).bytes(weight.scales.type())});
  }
  if (plan.lowerings.nbits) outcome.integer_compute = plan.lowerings.integer_compute;
  outcome.fallback_nodes = std::move(verification.fallback_nodes);
  outcome.checks = std::move(verification.outputs);
  outcome.result = {.samples = outcome.result.samples,
                    .qdq_nodes = emission.qdq_nodes,
                    .quantized_nodes = emission.quantized_nodes,
                    .integer_nodes = verification.integer_nodes,
                    .latency_ms = verification.latency_ms,
                    .float_nodes = std::move(emission.float_nodes),
                    .integer_ports = std::move(emission.integer_io)};
  std::ranges::transform(outcome.checks, std::back_inserter(outcome.result.outputs), &OutputCheck::accuracy);
  return std::move(emission.model);
}

// Takes the model by value, so that the float weights which the plan rescales are freed on return.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
Planned plan_from_samples(Model model, const Source& source, const SampleSplit& samples, const StageOptions& options,
                          const Executor& executor, Outcome& outcome) {
  const Recipe& recipe = *options.recipe;
  recipe.filter().warn_of_unmatched(model, *executor.log);
  const GraphIndex index(model);
  const Samples fitted = options.sample_uses.calibration ? samples.calibration : Samples{};

  const Placement placement = recipe.placement ? place(index, *recipe.target, *recipe.placement) : Placement{};
  MethodSetup methods = set_up_methods(index, recipe, placement, fitted, samples.for_trials(), executor);
  const Calibration calibration =
      calibrate(index, recipe, placement, {options.tuning.has_value(), methods.rewrites, methods.observers()}, fitted,
                options.calibration_files, source.fingerprint, executor);
  outcome.result.samples = calibration.statistics.samples;
  outcome.has_random_ranges = samples.checked_on == CheckedOn::random_inputs && recipe.placement &&
                              recipe.placement->format.activation && options.calibration_files.load.empty();

  PlanInputs inputs{&index, &calibration, recipe};
  outcome.trials = recover_accuracy(inputs, std::move(methods), executor);
  if (options.tuning)
    outcome.trade_off = tune(inputs, *options.tuning, source.reference, source.fingerprint, samples, executor);
  return {build_plan(inputs, executor.threads), inputs.corrections};
}

Checked run_general_stages(Model model, Source& source, const StageOptions& options, Executor executor,
                           Outcome& outcome) {
  SampleSplit samples = options.part.samples
                            ? options.part.samples(options.sample_uses)
                            : open_run_samples(model, options.data, options.sample_uses, *executor.log);
  if (options.sample_uses.check && !options.part.samples) replay_rounded_sizes(model, samples, executor);
  executor.final_output = options.final_output;
  outcome.calibration_samples = options.sample_uses.calibration ? samples.calibration.indices.size() : 0;
  outcome.checked_samples = samples.check.indices.size();
  outcome.checked_on = samples.checked_on;
  outcome.data = samples.data;
  if (options.sample_uses.check) executor.source = &source.reference;
  Planned planned = plan_model(std::move(model), source, samples, options, executor, outcome);
  Checked result = emit_and_verify(std::move(planned.candidate), source, samples, options, executor);
  if (options.rescue && result.verification.safe_db < poor_db && samples.checked_on != CheckedOn::guessed_images)
    outcome.rescue = try_rescue(result, std::move(planned.corrections), source, samples, options, executor);
  if (samples.watch) {
    outcome.evidence = samples.watch->evidence();
    outcome.inputs_seen = samples.watch->inputs_seen();
  }
  return result;
}

// Whether samples would only be made up, and the format can do without them.
bool can_do_without_samples(const StageOptions& options) {
  const DataOptions& data = options.data;
  const std::optional<Recipe>& recipe = options.recipe;
  const bool describes_samples = data.reader || !data.data.empty() || !data.eval_data.empty() || !data.input.empty() ||
                                 !data.dim.empty() || !data.model_id.empty() || options.part.samples;
  return !describes_samples && recipe && !(recipe->placement && recipe->placement->format.activation) &&
         !recipe->methods.any() && !options.tuning && options.calibration_files.save.empty() &&
         options.calibration_files.load.empty();
}

// Returns why the user's own model does not run on generated inputs, if it does not.
std::optional<std::string> obstacle_to_running(const Model& model, const DataOptions& data) {
  try {
    Log unheard;
    const Samples samples = open_samples(model, data, {.check = true}, unheard).check;
    const Session session(model);
    for (const std::size_t index : samples.indices) std::ignore = session.run(samples.dataset->read(index));
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::failed) return split(error.what(), '\n').front();
  }
  return std::nullopt;
}

// A valid model may have a vendor's operator, or refuse made-up inputs. The user is then still owed a result.
Checked run_with_samples_if_possible(Model model, Source& source, const StageOptions& options, const Executor& executor,
                                     Outcome& outcome) {
  const bool uses_samples = options.sample_uses.check || options.sample_uses.calibration;
  if (!uses_samples || !source.is_valid || !can_do_without_samples(options))
    return run_general_stages(std::move(model), source, options, executor, outcome);
  try {
    return run_general_stages(model, source, options, executor, outcome);
  } catch (const Error&) {
    const auto obstacle = obstacle_to_running(
        source.reference.graph.outputs.empty() ? model : normalized(source.reference), options.data);
    if (!obstacle) throw;
    executor.log->warn(
        "The result is not checked{}, since the float model does not run on made-up inputs: {} Pass real ones with "
        "--data.",
        options.sample_uses.calibration ? ", and no range is known that would keep a node in float32" : "", *obstacle);
  }
  StageOptions unchecked = options;
  unchecked.sample_uses = {};
  unchecked.rescue.reset();
  return run_general_stages(std::move(model), source, unchecked, executor, outcome = {});
}

}  // namespace

Planned plan_model(Model model, Source& source, const SampleSplit& samples, const StageOptions& options,
                   const Executor& executor, Outcome& outcome) {
  if (options.part.plan_matrices) {
    Candidate in_blocks{prepare_for_blocks(std::move(model), options.preparation)};
    in_blocks.plan = options.part.plan_matrices(in_blocks.model);
    return {std::move(in_blocks)};
  }
  mend_dimension_names(model, source, samples, options.preparation, executor);
  if (!options.recipe) return plan_from_file(std::move(model), source, options, *executor.log);
  model = prepare_for_plans(std::move(model), options.preparation, *executor.log);
  return plan_from_samples(std::move(model), source, samples, options, executor, outcome);
}

Checked apply_plan(Candidate candidate, const Source& source, const StageOptions& options, const Executor& executor) {
  Checked result{std::move(candidate.plan)};
  if (options.recipe) result.plan.edition = options.preparation.edition;
  const auto run = [&] { return emit(std::move(candidate.model), result.plan, executor.threads); };
  // If a plan from a file does not fit the model, that is reported as the user's error.
  result.emission = options.recipe ? run() : as_wrong_call(options.plan.string(), run);
  if (source.half_type && result.plan.matrices.empty()) narrow_constants(result.emission.model, *source.half_type);
  if (options.part.avoids_block_lookups) spell_out_block_lookups(result.emission.model);
  return result;
}

StagesResult run_stages(Model model, StageOptions options, const Executor& executor) {
  StagesResult done;
  Source source = normalize_source(model, options);
  if (CalibrationFiles& files = options.calibration_files; !files.load.empty())
    options.preparation.edition = files.edition = edition_of_statistics(files.load.front(), source.fingerprint);
  Checked result = options.decoder
                       ? run_decoder_stages(std::move(model), source, options, executor, done.outcome)
                       : run_with_samples_if_possible(std::move(model), source, options, executor, done.outcome);
  check_rules(result.emission.model, result.plan, source.is_valid, *executor.log);
  // A result that was checked has loaded. GemmFloat8 has no kernel on a CPU.
  if (result.verification.outputs.empty() && !result.plan.lowerings.gemm_float8)
    require_loadable(result.emission.model, source.outline);

  if (options.saves_plan) done.plan_text = plan_text(result.plan, source.fingerprint);
  done.outcome.provider = executor.verify_provider.id;
  done.model = fill_outcome(std::move(result), done.outcome, *executor.log);
  return done;
}

}  // namespace onnxquant
