// The stages that every graph takes. Read it from the bottom: `run_stages` calls them in their order.

#include "commands/stages.h"

#include "commands/options/settle.h"
#include "commands/planner.h"
#include "commands/replacing.h"
#include "evaluation/check_loading.h"
#include "model/graph/check.h"
#include "model/graph/fingerprint.h"
#include "model/ops/operators.h"
#include "quant/lowering/lowering.h"
#include "quant/plan/plan_file.h"
#include "report/advice.h"
#include "runtime/statistics/statistics_file.h"
#include "search/rescue/finer_routing.h"
#include "search/rescue/float_compute.h"

namespace onnxquant {
namespace {

// A plan that has been applied, and what the check has found.
struct Checked {
  Plan plan;
  Emission emission;
  Verification verification;
};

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
  if (options.sample_uses.check && source.half_type == ElementType::bfloat16 && !options.is_language_model) {
    source.reference = model;
    widen_weights(source.reference, ElementType::bfloat16);
  }
  if (options.start) model = normalized(*options.start);
  return source;
}

Checked apply_plan(Candidate candidate, const GraphRun& run) {
  const StageOptions& options = *run.options;
  Checked result{std::move(candidate.plan)};
  if (options.recipe) result.plan.edition = options.preparation.edition;
  const auto apply = [&] { return emit(std::move(candidate.model), result.plan, run.executor.threads); };
  // If a plan from a file does not fit the model, that is reported as the user's error.
  result.emission = options.recipe ? apply() : as_wrong_call(options.plan.string(), apply);
  if (run.source.half_type && result.plan.matrices.empty())
    narrow_constants(result.emission.model, *run.source.half_type);
  if (options.avoids_block_lookups) spell_out_block_lookups(result.emission.model);
  return result;
}

// Replaces a poor `result` by the rescued one, if the check agrees that it is better.
RescueReport rescue_result(Checked& result, Corrections corrections, const Check& check, const GraphRun& run) {
  const StageOptions& options = *run.options;
  Log& log = *run.executor.log;
  log.step("Rescuing a result of {:.1f} dB, or {:.1f} with a margin", result.verification.sqnr_db,
           result.verification.safe_db);
  // The model is prepared anew, since keeping it would cost every good result its memory.
  const auto prepared = [&] { return prepare_for_plans(normalized(run.source.reference), options.preparation, log); };
  const PoorRun poor{
      &*options.recipe, std::move(corrections), &run.samples, {options.stored_statistics, run.source.fingerprint}};
  auto [candidate, report] = rescue(prepared, poor, *options.rescue, run.executor);
  report.sqnr_db.before = result.verification.sqnr_db;
  if (candidate) {
    Checked rescued = apply_plan(std::move(*candidate), run);
    rescued.verification = check(rescued.emission, rescued.plan, CheckExtent::whole);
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

// Records a step of a decoder's rescue, which has led from `before_db` to the result.
void note_rescue_step(std::string name, double before_db, const Checked& result, Outcome& outcome) {
  const BeforeAfter<double> sqnr_db{before_db, result.verification.sqnr_db};
  if (!outcome.rescue) outcome.rescue = {sqnr_db};
  outcome.rescue->sqnr_db.after = sqnr_db.after;
  outcome.rescue->steps.push_back({std::move(name), sqnr_db});
}

void rescue_blocks(Checked& result, std::optional<Candidate> finer_routing, GraphRun& run) {
  const Check& check = run.checker();
  double before_db = result.verification.sqnr_db;
  if (finer_routing && kl_of(before_db) > misrouted_kl) {
    Checked finer = apply_plan(std::move(*finer_routing), run);
    finer.verification = check(finer.emission, finer.plan, CheckExtent::whole);
    // It is larger and slower, so it must take away a third of the divergence.
    if (3 * kl_of(finer.verification.sqnr_db) < 2 * kl_of(before_db)) {
      result = std::move(finer);
      note_rescue_step("float16_before_routers", before_db, result, run.outcome);
      before_db = result.verification.sqnr_db;
    }
  }
  if (run.options->blocks->recipe.integer_compute || !run.executor.verify_provider.is_cpu() ||
      !drop_harmful_integer_compute(check, result.verification, result.emission, result.plan, *run.executor.log))
    return;
  result.verification = check(result.emission, result.plan, CheckExtent::whole);
  note_rescue_step("float_compute", before_db, result, run.outcome);
}

void check_and_rescue(Checked& result, Planned planned, GraphRun& run) {
  const StageOptions& options = *run.options;
  const Check& check = run.checker();
  const bool may_rescue = options.rescue && run.samples.checked_on != CheckedOn::guessed_images;
  result.verification =
      check(result.emission, result.plan, may_rescue ? CheckExtent::before_rescue : CheckExtent::whole);
  if (options.blocks && options.blocks->has_rescue) rescue_blocks(result, std::move(planned.finer_routing), run);
  if (!may_rescue || result.verification.safe_db >= options.rescue->least_db) return;
  try {
    run.outcome.rescue = rescue_result(result, std::move(planned.corrections), check, run);
  } catch (const Error& error) {
    // The result itself has run, so a form of it that the runtime refuses does not end the job.
    if (error.kind() != Error::Kind::failed) throw;
    run.executor.log->warn("Rescue failed, so the result is left as it was: {}", error.what());
  }
  if (result.verification.awaits_timing) result.verification = check(result.emission, result.plan, CheckExtent::whole);
}

Model fill_outcome(Checked checked, Outcome& outcome, Log& log) {
  auto& [plan, emission, verification] = checked;
  for (const std::string& warning : plan.warnings) log.warn("{}", warning);
  for (const auto& [name, reason] : emission.float_nodes) log.step("Node '{}' stays float: {}", name, reason);
  outcome.target = plan.target;
  outcome.known_faults = known_faults_in(emission.model, traits(plan.target));
  outcome.has_float16 = emission.has_float16;
  outcome.faster_in_float = plan.faster_in_float;
  outcome.cleaned_up_ms = verification.cleaned_up_ms;
  outcome.language_model = verification.language_model;
  outcome.task_metric = verification.task_metric;
  outcome.final_output = verification.final_output;
  for (const auto& [nodes, weight, expert_input] : plan.matrices)
    outcome.matrices.push_back({nodes, weight.format, weight.input_factors.size() > 0, stored_bytes(weight)});
  outcome.int8_caches = plan.lowerings.cache_scales.size();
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

SampleUses open_workload(const Model& model, GraphRun& run) {
  const StageOptions& options = *run.options;
  SampleUses uses = options.uses_with_saving();
  // For matrices in blocks, the workload gathers the inputs by itself.
  if (options.blocks) uses.tuning = false;
  if (options.blocks && !options.save_statistics) uses.calibration = false;
  run.samples = run.workload->open(model, uses, run.executor);
  if (uses.check) run.executor.source = &run.source.reference;
  return uses;
}

Checked run_stages(Model model, GraphRun& run) {
  const SampleUses uses = open_workload(model, run);
  Planned planned = choose_plan(std::move(model), run);
  Checked result = apply_plan(std::move(planned.candidate), run);
  if (uses.check) check_and_rescue(result, std::move(planned), run);
  static_cast<SampleUsage&>(run.outcome) = run.workload->usage(run.samples, uses);
  return result;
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
Checked run_with_samples_if_possible(Model model, StageOptions& options, GraphRun& run) {
  const SampleUses uses = options.sample_uses;
  if (!(uses.check || uses.calibration) || !run.source.is_valid || !options.dispensable_samples)
    return run_stages(std::move(model), run);
  const GraphRun start = run;
  try {
    return run_stages(model, run);
  } catch (const Error&) {
    const auto obstacle =
        obstacle_to_running(uses.check ? normalized(start.source.reference) : model, *options.dispensable_samples);
    if (!obstacle) throw;
    run.executor.log->warn(
        "The result is not checked{}, since the float model does not run on made-up inputs: {} Pass real ones with "
        "--data.",
        uses.calibration ? ", and no range is known that would keep a node in float32" : "", *obstacle);
  }
  options.sample_uses = {};
  run = start;
  return run_stages(std::move(model), run);
}

void assess(Outcome& outcome, const Arguments& settled, Log& log) {
  outcome.reason = settled.choice.reason;
  outcome.accepts = [settled](std::string_view flags) { return would_accept(settled, flags); };
  outcome.is_judged_with_others = settled.choice.facts.is_in_set;
  Gates gates = gates_of(settled);
  // The tuner has held its result against the labels itself.
  if (outcome.trade_off && outcome.trade_off->threshold.max_drop) gates.max_drop.reset();
  outcome.missed_gate = missed_gate(outcome, settled.options, gates);
  if (!outcome.missed_gate) advise(outcome, settled.options, log);
  outcome.result.warnings = log.warnings();
}

}  // namespace

SizeOffers size_offers(Model model, const Arguments& settled, StageOptions options, Workload& workload, bool measures,
                       Log& log) {
  mark_as_quantized(model);
  options.save_statistics = nullptr;
  options.sample_uses.check = false;
  GraphRun run{&options, &workload, normalize_source(model, options), executor_of(settled.options, log)};
  if (measures) open_workload(model, run);
  return offer_sizes(std::move(model), measures, run);
}

StagesResult run_and_assess(Model model, const Arguments& settled, StageOptions options, Workload& workload, Log& log) {
  mark_as_quantized(model);
  GraphRun run{&options, &workload, normalize_source(model, options), executor_of(settled.options, log)};
  if (!options.stored_statistics.empty())
    options.preparation.edition = edition_of_statistics(options.stored_statistics.front(), run.source.fingerprint);
  Checked result = run_with_samples_if_possible(std::move(model), options, run);
  check_rules(result.emission.model, result.plan, run.source.is_valid, log);
  // A result that was checked has loaded. GemmFloat8 has no kernel on a CPU.
  if (result.verification.outputs.empty() && !result.plan.lowerings.gemm_float8)
    require_loadable(result.emission.model, run.source.outline);

  StagesResult done{.outcome = std::move(run.outcome), .settled = settled};
  if (options.saves_plan) done.plan_text = plan_text(result.plan, run.source.fingerprint);
  done.outcome.provider = run.executor.verify_provider.id;
  done.model = fill_outcome(std::move(result), done.outcome, log);
  if (options.sample_uses.calibration && !settled.options.samples)
    done.settled.options.samples = done.outcome.calibration_samples;
  assess(done.outcome, done.settled, log);
  return done;
}

}  // namespace onnxquant
