#include "pipeline/stages.h"

#include "analysis/verify.h"
#include "graph/check.h"
#include "graph/fingerprint.h"
#include "passes/override_inputs.h"
#include "passes/prepare.h"
#include "pipeline/advice.h"
#include "pipeline/calibration.h"
#include "pipeline/make_plan.h"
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
    return emit(std::move(prepared), plan, *job.threads);
  } catch (const Error& error) {
    reject("{}: {}", job.plan.string(), error.what());
  }
}

void check_validity(const Model& result, bool source_was_valid, Log& log) {
  const auto violation = find_violation(result);
  if (!violation) return;
  if (source_was_valid) fail("the result is not valid ONNX, which is a fault in onnxquant: {}", *violation);
  log.warn("The model did not pass ONNX's checker, and neither does the result: {}", *violation);
}

}  // namespace

Outcome run_stages(Model source, const Job& job, SampleReader* reader, Log& log) {
  const std::string identity = stores_files(job) ? fingerprint(source) : "";
  // The result is held against the model as the user has it. Without the check, nothing keeps the weights alive that
  // preparation replaces.
  Model reference = job.verify ? source : Model{};
  normalize(source);
  override_inputs(source, job.input_shape, job.batch_size);
  if (job.verify && (job.batch_size || !job.input_shape.empty())) reference = source;
  const bool was_valid = !find_violation(source);
  const SampleSources samples = open_samples(source, job, reader, log);
  Plan plan = job.plan.empty() ? Plan{} : read_plan(job.plan, identity);

  Model prepared = prepare(std::move(source),
                           {.symbolic_shapes = !job.skip_symbolic_shapes,
                            .optimization = !job.skip_optimization,
                            .onnx_shapes = !job.skip_onnx_shapes},
                           log);

  Outcome outcome{.job = job, .checked_samples = samples.check.indices.size(), .checked_on = samples.checked_on};
  Result& result = outcome.result;
  if (job.plan.empty()) {
    Calibration calibration(prepared, identity, job, samples.calibration, log);
    plan = make_plan(prepared, job, calibration, log);
    result.samples = calibration.samples();
  }
  warn_of_saturation(prepared, plan, log);
  if (!job.save_plan.empty()) outcome.plan_text = plan_text(plan, identity);

  Emission emission =
      job.plan.empty() ? emit(std::move(prepared), plan, *job.threads) : emit_stored(std::move(prepared), plan, job);
  check_validity(emission.model, was_valid, log);
  outcome.model = std::move(emission.model);
  result.qdq_nodes = emission.qdq_nodes;
  result.quantized_nodes = emission.quantized_nodes;
  result.float_nodes = std::move(emission.float_nodes);
  for (const FloatNode& node : result.float_nodes) log.step("Node '{}' stays float: {}", node.name, node.reason);

  if (job.verify) {
    Verification verification = verify(reference, outcome.model, samples.check, *job.threads, *job.timing_threads, log);
    result.outputs = std::move(verification.outputs);
    result.latency_ms = verification.latency_ms;
  }
  outcome.missed_gate = missed_gate(result, job, log);
  if (!outcome.missed_gate) advise(result, job, log);
  return outcome;
}

}  // namespace onnxquant
