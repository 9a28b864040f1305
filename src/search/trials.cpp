#include "search/trials.h"

#include "model/ops/operators.h"
#include "quant/emit/emit.h"
#include "quant/lowering/as_written.h"

namespace onnxquant {
namespace {

// Returns the scores that an output is made from, or the output itself if it is neither probabilities nor labels.
std::string scores_of(const GraphIndex& index, const ValueInfo& output) {
  std::string scores = output.name;
  for (const Node* node = index.producer(scores); node; node = index.producer(node->input(0))) {
    if (node->is("Softmax") || node->is("ArgMax")) scores = node->input(0);
    const bool passes = role_of(*node) == Role::moves_values || has(*node, Trait::converts) || node->is("ArgMax");
    if (!passes) break;
  }
  return output.type.element == ElementType::undefined ? output.name : scores;
}

// Returns a function that gives a model's outputs, followed by the scores of each.
Inference with_scores_appended(Model model, const Executor& executor,
                               const std::function<Session(const Model&)>& load) {
  std::vector<std::string> names = names_of(model.graph.outputs);
  std::vector<std::size_t> positions;
  for (const GraphIndex index(model); const ValueInfo& output : std::vector(model.graph.outputs)) {
    const std::string scores = executor.final_output ? output.name : scores_of(index, output);
    positions.push_back(static_cast<std::size_t>(std::ranges::find(names, scores) - names.begin()));
    if (positions.back() < names.size()) continue;
    names.push_back(scores);
    model.graph.outputs.push_back({.name = scores});
  }
  return [session = std::make_shared<Session>(load(model)), positions, &executor](const Feed& feed) {
    const std::vector<Tensor> all = executor.to_judge(feed, session->run(feed));
    std::vector<Tensor> outputs(all.begin(), all.begin() + std::ssize(positions));
    for (const std::size_t position : positions) outputs.push_back(all[position]);
    return outputs;
  };
}

std::vector<OutputTraits> traits_with_scores(const Model& model) {
  std::vector<OutputTraits> traits = output_traits(model);
  for (OutputTraits scores : std::vector(traits)) {
    scores.fed_back_as.clear();
    traits.push_back(std::move(scores));
  }
  return traits;
}

}  // namespace

Model with_scores_as_outputs(Model model) {
  const GraphIndex index(model);
  for (ValueInfo& output : model.graph.outputs) {
    const std::string scores = scores_of(index, output);
    if (std::ranges::count(model.graph.outputs, scores, &ValueInfo::name) == 0) output = {.name = scores};
  }
  return model;
}

Trials::Trials(PlanInputs inputs, Samples samples, Samples screen, const Executor& executor)
    : best_(std::move(inputs)), samples_{std::move(samples), std::move(screen)}, executor_(&executor) {}

Candidate Trials::build(PlanInputs inputs) const {
  inputs.recipe.float16.reset();
  inputs.recipe.lowerings.integer_io = false;
  inputs.recipe.lowerings.gemm_float8.reset();
  // These change no value, but would hide the scores before a final Softmax.
  inputs.recipe.lowerings.float_forms = false;
  return build_plan(inputs, executor_->threads);
}

const Candidate& Trials::candidate() {
  if (!candidate_) candidate_ = build(best_);
  return *candidate_;
}

Candidate Trials::take_candidate() {
  candidate();
  return *std::exchange(candidate_, std::nullopt);
}

const Assessment& Trials::assessment() {
  if (!assessment_) assessment_ = assess(candidate(), best_.recipe);
  return *assessment_;
}

Assessment Trials::assess(const PlanInputs& inputs) { return assess(build(inputs), inputs.recipe); }

Assessment Trials::assess(const Candidate& candidate, const Recipe& recipe) {
  const Model& prepared = best_.prepared->model();
  if (evaluators_.empty()) {
    const Inference reference =
        with_scores_appended(prepared, *executor_, [&](const Model& model) { return executor_->load_float(model); });
    for (const Samples& samples : samples_) {
      if (!samples.indices.empty())
        evaluators_.emplace_back(reference, traits_with_scores(prepared), samples, *executor_).keep_in_memory();
    }
  }
  const Inference inference = with_scores_appended(
      emit(candidate.model, candidate.plan, executor_->threads).model, *executor_, [&](const Model& model) {
        return recipe.is_evaluated_fused() ? executor_->load_quantized(model)
                                           : executor_->load_quantized(as_written(model), {.optimize = false});
      });
  const std::size_t count = prepared.graph.outputs.size();
  std::array<Evaluation, 2> evaluations;
  Assessment found{.safe_db = sqnr_limit_db};
  for (std::size_t set = 0; set < evaluators_.size(); ++set) {
    const Evaluation& evaluation = evaluations.at(set) = evaluators_[set].evaluate(inference, "Trying a change");
    for (std::size_t at = 0; const std::size_t index : evaluators_[set].samples().indices)
      found.samples.emplace_back(worst_db(std::span(evaluation.samples[at++]).last(count)), index);
    for (const Probe& probe : evaluation.probes) {
      if (probe.index) found.samples.emplace_back(worst_db(std::span(probe.outputs).last(count)), *probe.index);
    }
  }
  found.sqnr_db = evaluations[0].worst_sqnr_db(0, count);
  found.score_db = evaluations[0].worst_sqnr_db(count, count);
  for (std::size_t output = 0; output < count; ++output) {
    const double safe_db = safe_sqnr_db(evaluations[0], evaluations[1], output);
    found.sqnr_db =
        std::min(found.sqnr_db, expected_sqnr_db(evaluations[0], evaluations[1], output).value_or(sqnr_limit_db));
    found.safe_db = std::min(found.safe_db, safe_db);
    found.output_noises.push_back(noise_of(safe_db));
  }
  return found;
}

MethodTrial Trials::attempt(const std::string& name, std::size_t layers, const std::function<void(PlanInputs&)>& change,
                            double least_gain_db) {
  MethodTrial trial{.name = name, .layers = layers};
  if (layers == 0) return trial;
  const double before = assessment().score_db;
  // Each candidate may hold a rescaled copy of the weights, and building one again takes little time.
  candidate_.reset();
  PlanInputs next = best_;
  change(next);
  Candidate changed = build(next);
  Assessment found = assess(changed, next.recipe);
  trial.sqnr_db = {before, found.score_db};
  trial.kept = found.score_db >= before + least_gain_db;
  executor_->log->step("{} {}: {:.2f} dB -> {:.2f} dB on {}", trial.kept ? "Kept" : "Dropped", name, before,
                       found.score_db, counted(samples_[0].indices.size(), "sample"));
  if (trial.kept) {
    adopt(std::move(next), std::move(found));
    candidate_ = std::move(changed);
  }
  return trial;
}

void Trials::adopt(PlanInputs inputs, std::optional<Assessment> assessment) {
  best_ = std::move(inputs);
  assessment_ = std::move(assessment);
  candidate_.reset();
}

}  // namespace onnxquant
