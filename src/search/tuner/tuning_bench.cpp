#include "search/tuner/tuning_bench.h"

#include "model/graph/save.h"
#include "quant/emit/emit.h"
#include "quant/lowering/as_written.h"

namespace onnxquant {

NodeFormat usual_format(const Recipe& recipe) {
  return recipe.placement ? recipe.placement->format : NodeFormat{.weight = {.type = ElementType::float16}};
}

PlanInputs TuningBench::inputs_of(const Assignment& assignment) const {
  PlanInputs inputs = *parts_.untuned;
  if (assignment == uniform(*parts_.map, Treatment::usual) && !assignment.empty()) return inputs;
  Recipe& recipe = inputs.recipe;
  const auto overrides = overrides_for(inputs.prepared->model(), *parts_.map, assignment, usual_format(recipe));
  if (recipe.placement) recipe.placement->overrides = overrides;
  for (const auto& [name, own] : overrides) {
    if (recipe.float16 && !own.format) recipe.float16->float32_nodes[name] = own.reason;
  }
  inputs.corrections.bias_shifts.clear();
  if (assignment == uniform(*parts_.map, Treatment::none)) {
    inputs.corrections.rewrites.clear();
    recipe.float16.reset();
  }
  return inputs;
}

Model TuningBench::model_of(const PlanInputs& inputs) const {
  Candidate candidate = build_plan(inputs, parts_.executor->threads);
  return emit(std::move(candidate.model), candidate.plan, parts_.executor->threads).model;
}

Quality TuningBench::assess(const Evaluator& evaluator, const Model& model) const {
  const ExecutionProvider& provider = parts_.executor->verify_provider;
  const bool fused = !provider.is_cpu() || parts_.untuned->recipe.is_evaluated_fused();
  return quality_of(evaluator.evaluate(
      parts_.executor->load_quantized(fused ? model : as_written(model), {.provider = provider, .optimize = fused})));
}

Measurement TuningBench::measure(const Assignment& assignment, bool timed) {
  const Model model = model_of(inputs_of(assignment));
  try {
    Measurement measured{.quality = assess(*parts_.searching, model),
                         .size_bytes = needs_sidecar(model) ? weight_bytes(model) : 0};
    if (!timed) return measured;
    if (measured.size_bytes == 0) measured.size_bytes = serialize(model).size();
    measured.timing = parts_.clock->time({&model, 1}, 1).front();
    return measured;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed || assignment == uniform(*parts_.map, Treatment::none)) throw;
    parts_.executor->log->warn("A candidate is left out: {}", error.what());
    return {.failed = true};
  }
}

Quality TuningBench::confirm(const Assignment& assignment) {
  return assess(*parts_.confirming, model_of(inputs_of(assignment)));
}

std::vector<Timing> TuningBench::race(std::span<const Assignment> finalists) {
  constexpr double effort = 20;
  std::vector<Model> models;
  for (const Assignment& assignment : finalists) models.push_back(model_of(inputs_of(assignment)));
  // One unit of effort is about a tenth of a second.
  return parts_.clock->time(models, std::clamp(deadline_.seconds().value_or(effort) / 2, 2.0, effort));
}

}  // namespace onnxquant
