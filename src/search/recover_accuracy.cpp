#include "search/recover_accuracy.h"

#include "evaluation/evaluator.h"
#include "model/ops/operators.h"
#include "quant/algorithms/bias_correction.h"
#include "quant/emit/emit.h"

namespace onnxquant {
namespace {

// Returns `model` with the logits before a final Softmax as outputs, in place of its probabilities. Their error depends
// on the odd sample that is near a tie, and so says little about which of two models is more accurate.
Model with_scores_as_outputs(Model model) {
  const GraphIndex index(model);
  for (ValueInfo& output : model.graph.outputs) {
    const Node* node = index.producer(output.name);
    while (node && (role_of(*node) == Role::moves_values || has(*node, Trait::converts)))
      node = index.producer(node->input(0));
    if (!node || !node->is("Softmax") || !is_floating(output.type.element) ||
        std::ranges::count(model.graph.outputs, node->input(0), &ValueInfo::name) > 0)
      continue;
    output = {.name = node->input(0)};
  }
  return model;
}

// Holds the best corrections so far, and tries changes to them.
class MethodTrials {
 public:
  MethodTrials(PlanInputs inputs, const Samples& samples, const Executor& executor)
      : best_(std::move(inputs)), samples_(&samples), executor_(&executor) {
    // These lowerings change types or need a GPU, and do not bear on which method is better.
    best_.recipe.float16.reset();
    best_.recipe.lowerings.integer_io = false;
    best_.recipe.lowerings.gemm_float8.reset();
  }

  [[nodiscard]] const Corrections& corrections() const { return best_.corrections; }

  const Candidate& candidate() {
    if (!candidate_) candidate_ = build_plan(best_, executor_->threads);
    return *candidate_;
  }

  MethodTrial attempt(const std::string& name, std::size_t layers, const std::function<void(Corrections&)>& change) {
    MethodTrial trial{.name = name, .layers = layers};
    if (layers == 0) return trial;
    if (!sqnr_db_) sqnr_db_ = sqnr_db_of(candidate());
    PlanInputs next = best_;
    change(next.corrections);
    Candidate changed = build_plan(next, executor_->threads);
    trial.sqnr_db = {*sqnr_db_, sqnr_db_of(changed)};
    trial.kept = trial.sqnr_db.after >= trial.sqnr_db.before;
    executor_->log->step("{} {}: {:.2f} dB -> {:.2f} dB on {}", trial.kept ? "Kept" : "Dropped", name,
                         trial.sqnr_db.before, trial.sqnr_db.after, counted(samples_->indices.size(), "sample"));
    if (trial.kept) {
      best_ = std::move(next);
      candidate_ = std::move(changed);
      sqnr_db_ = trial.sqnr_db.after;
    }
    return trial;
  }

 private:
  double sqnr_db_of(const Candidate& candidate) {
    if (!evaluator_) {
      evaluator_.emplace(inference_of(executor_->load_float(with_scores_as_outputs(best_.prepared->model()))),
                         *samples_, *executor_);
      evaluator_->keep_in_memory();
    }
    const Session session = executor_->load_quantized(
        with_scores_as_outputs(emit(candidate.model, candidate.plan, executor_->threads).model),
        {.optimize = best_.recipe.is_evaluated_fused()});
    return worst_db(evaluator_->evaluate(session).outputs);
  }

  PlanInputs best_;
  const Samples* samples_;
  const Executor* executor_;
  // These are made when they are first needed, since most runs try no method.
  std::optional<Evaluator> evaluator_;
  std::optional<Candidate> candidate_;
  std::optional<double> sqnr_db_;
};

}  // namespace

std::vector<MethodTrial> recover_accuracy(PlanInputs& inputs, MethodSetup setup, const Executor& executor) {
  MethodTrials trials(inputs, setup.trial_samples, executor);
  std::vector<MethodTrial> results;
  for (const auto& rewrite : setup.rewrites) {
    results.push_back(
        trials.attempt(rewrite->method, rewrite->groups, [&](Corrections& next) { next.rewrites.push_back(rewrite); }));
  }
  if (inputs.recipe.methods.gptq) {
    const auto roundings =
        std::make_shared<RoundedWeights>(round_weights(setup, inputs.prepared->model(), trials.candidate(), executor));
    results.push_back(
        trials.attempt("gptq", roundings->size(), [&](Corrections& next) { next.roundings = roundings; }));
  }
  if (inputs.recipe.methods.bias_correction) {
    const BiasShifts shifts = correct_biases(trials.candidate(), setup.fitting_samples, executor);
    results.push_back(
        trials.attempt("bias_correction", shifts.size(), [&](Corrections& next) { next.bias_shifts = shifts; }));
  }
  inputs.corrections = trials.corrections();
  return results;
}

}  // namespace onnxquant
