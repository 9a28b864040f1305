#include "pipeline/tuning_bench.h"

#include <algorithm>

#include "graph/save.h"
#include "quant/emit.h"
#include "support/error.h"

namespace onnxquant {

Ingredients TuningBench::ingredients_of(const Assignment& assignment) const {
  Ingredients ingredients = *parts_.untuned;
  if (assignment == uniform(*parts_.map, Treatment::usual) && !assignment.empty()) return ingredients;
  ingredients.treatments = treatments_of(*parts_.map, assignment);
  ingredients.bias_shifts.clear();
  if (assignment == uniform(*parts_.map, Treatment::none)) ingredients.rewrites.clear();
  return ingredients;
}

Model TuningBench::model_of(const Ingredients& ingredients) const {
  Draft draft = parts_.planner->draft(ingredients);
  return emit(std::move(draft.model), draft.plan, parts_.planner->calibration().runner().threads).model;
}

Quality TuningBench::assess(const Assessor& assessor, const Model& model) const {
  return assessor.assess(Session(model, {.optimize = parts_.planner->recipe().is_judged_fused()}));
}

Quality TuningBench::assess(const Assessor& assessor, const Ingredients& ingredients) const {
  return assess(assessor, model_of(ingredients));
}

Measurement TuningBench::measure(const Assignment& assignment, bool timed) {
  const Model model = model_of(ingredients_of(assignment));
  try {
    Measurement measured{.quality = assess(*parts_.searching, model),
                         .size_bytes = needs_sidecar(model) ? weight_bytes(model) : 0};
    if (!timed) return measured;
    if (measured.size_bytes == 0) measured.size_bytes = serialize(model).size();
    measured.timing = parts_.clock->time({&model, 1}, 1).front();
    return measured;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed || assignment == uniform(*parts_.map, Treatment::none)) throw;
    parts_.planner->calibration().runner().log->warn("A candidate is left out: {}", error.what());
    return {.failed = true};
  }
}

Quality TuningBench::confirm(const Assignment& assignment) {
  return assess(*parts_.confirming, ingredients_of(assignment));
}

std::vector<Timing> TuningBench::race(std::span<const Assignment> finalists) {
  constexpr double effort = 20;
  std::vector<Model> models;
  for (const Assignment& assignment : finalists) models.push_back(model_of(ingredients_of(assignment)));
  // The effort is about tenths of a second.
  return parts_.clock->time(models, std::clamp(limit_seconds_.value_or(effort) / 2, 2.0, effort));
}

double TuningBench::time_spent() {
  return limit_seconds_
             ? std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() / *limit_seconds_
             : 0;
}

}  // namespace onnxquant
