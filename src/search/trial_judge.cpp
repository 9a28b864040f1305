#include "search/trial_judge.h"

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

// Says where the scores of each output are, once the model has `further` outputs after its own.
struct Scores {
  Scores(const Model& model, const Executor& runner) : executor(&runner) {
    std::vector<std::string> names = names_of(model.graph.outputs);
    for (const GraphIndex index(model); const ValueInfo& output : model.graph.outputs) {
      const std::string scores = runner.final_output ? output.name : scores_of(index, output);
      positions.push_back(static_cast<std::size_t>(std::ranges::find(names, scores) - names.begin()));
      if (positions.back() == names.size()) further.push_back(names.emplace_back(scores));
    }
  }

  // Returns a function that gives the model's own outputs, followed by the scores of each.
  [[nodiscard]] Inference appended(Session session) const {
    return [loaded = std::make_shared<Session>(std::move(session)), *this](const Feed& feed) {
      const std::vector<Tensor> all = executor->to_judge(feed, loaded->run(feed));
      std::vector<Tensor> outputs(all.begin(), all.begin() + std::ssize(positions));
      for (const std::size_t position : positions) outputs.push_back(all[position]);
      return outputs;
    };
  }

  const Executor* executor;
  std::vector<std::string> further;
  std::vector<std::size_t> positions;
};

Inference load_with_scores(const Candidate& candidate, bool is_fused, const Executor& executor) {
  Model model = emit(candidate.model, candidate.plan, executor.threads).model;
  const Scores scores(model, executor);
  model = with_further_outputs(std::move(model), scores.further);
  return scores.appended(is_fused ? executor.load_quantized(model)
                                  : executor.load_quantized(as_written(model), {.optimize = false}));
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

TrialJudge::TrialJudge(const Model& prepared, Samples samples, Samples screen, const Executor& executor)
    : prepared_(&prepared), samples_{std::move(samples), std::move(screen)}, executor_(&executor) {}

Observer TrialJudge::observer() {
  const Scores scores(*prepared_, *executor_);
  return {.further_outputs = scores.further,
          .inherit = [this, scores](Session session) { take_reference(scores.appended(std::move(session))); }};
}

void TrialJudge::take_reference(const Inference& reference) {
  for (const Samples& samples : samples_) {
    if (!samples.indices.empty())
      evaluators_.emplace_back(reference, traits_with_scores(*prepared_), samples, *executor_).keep_in_memory();
  }
}

Assessment TrialJudge::assess(const Candidate& candidate, bool is_fused) {
  if (evaluators_.empty()) {
    const Scores scores(*prepared_, *executor_);
    take_reference(scores.appended(executor_->load_float(with_further_outputs(*prepared_, scores.further))));
  }
  const Inference inference = load_with_scores(candidate, is_fused, *executor_);
  const std::size_t count = prepared_->graph.outputs.size();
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

}  // namespace onnxquant
