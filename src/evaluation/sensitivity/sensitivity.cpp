#include <ranges>

#include "evaluation/evaluator.h"
#include "evaluation/harm_search.h"
#include "evaluation/quality.h"
#include "evaluation/sensitivity/measurements.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Above this SQNR, a difference comes only from the order of floating-point sums.
constexpr double exact_db = 100;
constexpr std::size_t most_samples = 16;
constexpr std::size_t most_settings = 256;
constexpr std::size_t leading_nodes = 10;
constexpr std::size_t leading_samples = 4;

using Group = std::vector<const Segment*>;
using Switches = std::vector<std::int64_t>;

// Measures the worst output's SQNR with some groups quantized and the others float, all in one session.
class SwitchTrials {
 public:
  SwitchTrials(const Matching& matching, std::span<const Group> groups, GraftOptions options, const Samples& samples,
               const Executor& executor, const Comparison& comparison)
      : grafted_(graft_switchable(matching, groups, options)),
        session_(grafted_.model, {.optimize = options.fused, .fixed_draws = true}),
        traits_(output_traits(matching.reference().model())),
        samples_(&samples),
        executor_(&executor),
        comparison_(&comparison) {}

  [[nodiscard]] std::vector<double> run(std::span<const Switches> settings, std::size_t sample_count,
                                        std::string_view stage) const {
    const Evaluator evaluator([&](const Feed& feed) { return run(feed, Switches(settings.front().size())); }, traits_,
                              hardest_samples(*samples_, comparison_->hardest, sample_count), *executor_);
    const auto run_setting = [&](std::size_t at, const Feed& feed) { return run(feed, settings[at]); };
    std::vector<double> sqnr_db;
    for (const Evaluation& evaluation : evaluator.evaluate_each(settings.size(), run_setting, stage))
      sqnr_db.push_back(worst_db(evaluation.outputs));
    return sqnr_db;
  }

 private:
  [[nodiscard]] std::vector<Tensor> run(const Feed& sample, const Switches& switches) const {
    Feed feed = sample;
    feed[grafted_.switches] = from_integers(ElementType::boolean, {std::ssize(switches)}, switches);
    return executor_->to_judge(sample, session_.run(feed));
  }

  Switchable grafted_;
  Session session_;
  std::vector<OutputTraits> traits_;
  const Samples* samples_;
  const Executor* executor_;
  const Comparison* comparison_;
};

// Returns how many samples can be run `runs` times in a few seconds. It counts operations, so that it is repeatable.
std::size_t affordable_samples(const Matching& matching, const Comparison& comparison, std::size_t runs) {
  constexpr double budget = 1.5e11;
  constexpr double cost_of_value = 60;
  constexpr double cost_of_node = 1e5;
  double cost = 1;
  for (const Segment& segment : matching.segments()) {
    const auto layout = weight_layout(matching.reference(), *segment.main_node);
    const Tensor* weight = layout && layout->activation && layout->channel_axis
                               ? matching.reference().constant(segment.main_node->input(layout->weight))
                               : nullptr;
    const double multiplications =
        weight ? static_cast<double>(weight->size()) / static_cast<double>(weight->shape()[*layout->channel_axis]) : 0;
    const double values = static_cast<double>(comparison.tensors[segment.result].error.count()) /
                          static_cast<double>(comparison.tensor_samples);
    cost += cost_of_node + (values * (cost_of_value + multiplications));
  }
  return static_cast<std::size_t>(std::clamp(budget / cost / static_cast<double>(runs), 1.0, double{most_samples}));
}

struct SuspectNode {
  Comparison::Suspect suspect;
  Group group;
};

// Returns one candidate for each node that reads quantized values, or whose result is not exact.
std::vector<SuspectNode> find_candidates(const Matching& matching, const Samples& samples, const Executor& executor,
                                         const Comparison& comparison) {
  const std::vector<Difference> own = measure_own_errors(matching, {}, samples, executor);
  const auto fused = comparison.fusion_differs
                         ? measure_own_errors(matching, {.blame = Blame::both, .fused = true}, samples, executor)
                         : std::vector<Difference>{};
  std::vector<SuspectNode> candidates;
  std::map<const Node*, std::size_t> positions;
  for (std::size_t at = 0; at < own.size(); ++at) {
    const Segment& segment = matching.segments()[at];
    const bool reads_quantized =
        std::ranges::any_of(segment.quantized_nodes, [](const Node* node) { return node->is("DequantizeLinear"); });
    if (own[at].count() == 0 || (own[at].sqnr_db() > exact_db && !reads_quantized && !segment.writes_quantized))
      continue;
    const auto [position, is_new] = positions.try_emplace(segment.main_node, candidates.size());
    if (is_new)
      candidates.push_back(
          {{.name = segment.main_node->name, .op_type = segment.main_node->op_type, .inherited_db = sqnr_limit_db}});
    auto& [suspect, group] = candidates[position->second];
    group.push_back(&segment);
    for (const std::size_t input : segment.inputs) {
      suspect.inputs.push_back(comparison.tensors[input].name);
      suspect.inherited_db = std::min(suspect.inherited_db, comparison.tensors[input].error.sqnr_db());
    }
    if (!is_new && own[at].sqnr_db() >= suspect.own_db) continue;
    suspect.tensor = matching.matches()[segment.result].name;
    suspect.own_db = own[at].sqnr_db();
    if (!fused.empty()) suspect.fused_own_db = fused[at].sqnr_db();
  }
  return candidates;
}

// A run of a very large model is slow, so it gets a third of the usual `runs`.
std::size_t share_for(std::size_t nodes, std::size_t runs) {
  constexpr std::size_t very_large = 1024;
  return nodes > very_large ? (runs + 2) / 3 : runs;
}

// Each candidate is one source of noise, and one layer.
HarmProblem problem_of(const SwitchTrials& trials, std::size_t candidates, std::size_t budget, std::size_t samples,
                       std::string_view stage) {
  HarmProblem problem{.layer_costs = std::vector<double>(candidates, 1), .budget = share_for(candidates, budget)};
  for (std::size_t at = 0; at < candidates; ++at) problem.layers_of_source.push_back({at});
  problem.measure = [&trials, samples, stage](std::span<const NoiseSwitches> settings) {
    std::vector<Switches> inputs;
    for (const NoiseSwitches& setting : settings) inputs.emplace_back(setting.begin(), setting.end());
    std::vector<double> noises = trials.run(inputs, samples, stage);
    std::ranges::transform(noises, noises.begin(), noise_of);
    return noises;
  };
  return problem;
}

// Returns the positions of the candidates with an error of their own, the most harmful first.
std::vector<std::size_t> measure_effects(const SwitchTrials& trials, std::vector<SuspectNode>& candidates,
                                         std::size_t samples) {
  std::vector<std::size_t> order;
  for (std::size_t at = 0; at < candidates.size(); ++at) {
    if (candidates[at].suspect.own_db <= exact_db) order.push_back(at);
  }
  const auto sort_first = [&](std::size_t count, std::size_t sample_count) {
    const auto some = std::span(order).first(std::min(count, order.size()));
    std::vector<Switches> settings;
    for (const std::size_t at : some) settings.emplace_back(candidates.size())[at] = 1;
    const std::vector<double> effects = trials.run(settings, sample_count, "Ranking nodes");
    for (std::size_t at = 0; at < some.size(); ++at) candidates[some[at]].suspect.effect_db = effects[at];
    std::ranges::stable_sort(order, {}, [&](std::size_t at) { return candidates[at].suspect.effect_db; });
  };
  if (order.size() > most_settings) {
    // Each setting takes a run of the whole model, so only the most harmful groups of neighbours are divided.
    HarmProblem problem = problem_of(trials, candidates.size(), 2 * most_settings / 3, samples, "Ranking nodes");
    problem.notable_share = 0;
    HarmSearch search(std::move(problem));
    for (std::size_t at = 0; const double harm : search.rank()) candidates[at++].suspect.effect_db = db_of(harm);
    std::ranges::stable_sort(order, {}, [&](std::size_t at) { return candidates[at].suspect.effect_db; });
  }
  if (!order.empty()) sort_first(order.size() > most_settings ? leading_nodes : order.size(), samples);
  if (!order.empty() && samples < leading_samples) sort_first(leading_nodes, leading_samples);
  return order;
}

// Leaves ever more of the harmful nodes in float, and suggests the point at which further ones stop paying.
Comparison::Suggestion suggest(const SwitchTrials& trials, std::span<const SuspectNode> candidates, std::size_t samples,
                               bool goes_by_kl) {
  constexpr double enough_db = 35;
  constexpr double flawless_db = 80;
  constexpr std::size_t most_measurements = 96;
  HarmSearch search(problem_of(trials, candidates.size(), most_measurements, samples, "Trying exclusions"));
  Comparison::Suggestion best{.before_db = db_of(search.noise()), .after_db = db_of(search.noise())};
  if (best.before_db > flawless_db) return best;

  // A language model's error is spread over all its layers, so halving it is as much as a few of them can do.
  const double ceiling = goes_by_kl ? best.before_db + 3 : std::max(enough_db, best.before_db + 6);
  // Leaving the whole model in float counts as much as 40 dB, and one node never more than a quarter of a dB.
  const double db_per_node = std::min(0.25, 40.0 / static_cast<double>(candidates.size()));
  const auto merit = [&](const Comparison::Suggestion& suggestion) {
    return std::min(suggestion.after_db, ceiling) - (db_per_node * static_cast<double>(suggestion.nodes.size()));
  };
  while (db_of(search.noise()) < ceiling && search.step(noise_of(ceiling))) {
    // A suggestion to quantize nothing would be useless.
    if (search.changed().size() == candidates.size() && !best.nodes.empty()) break;
    Comparison::Suggestion next{.before_db = best.before_db, .after_db = db_of(search.noise())};
    for (const std::size_t at : search.changed()) next.nodes.push_back(candidates[at].suspect.name);
    const bool is_still_poor = best.after_db < poor_db && next.after_db > best.after_db;
    if (best.nodes.empty() || is_still_poor || merit(next) > merit(best)) best = std::move(next);
  }
  return best;
}

}  // namespace

void rank_nodes(const Matching& matching, const Samples& samples, const Executor& executor, Comparison& comparison) {
  if (matching.segments().empty()) return;
  const Samples few = hardest_samples(samples, comparison.hardest,
                                      std::max(affordable_samples(matching, comparison, 8), leading_samples));
  std::vector<SuspectNode> candidates = find_candidates(matching, few, executor, comparison);
  if (candidates.empty()) return;
  std::vector<Group> groups;
  std::ranges::transform(candidates, std::back_inserter(groups), &SuspectNode::group);

  // A fused kernel needs quantized inputs, so each segment must bring its own.
  const GraftOptions whole{.blame = Blame::both, .fused = comparison.fusion_differs};
  const std::vector<std::size_t> order = measure_effects(
      SwitchTrials(matching, groups, whole.fused ? whole : GraftOptions{}, samples, executor, comparison), candidates,
      affordable_samples(matching, comparison, std::min(candidates.size(), most_settings)));
  for (const std::size_t at : order) comparison.nodes.push_back(candidates[at].suspect);
  if (order.empty()) return;
  const std::size_t sample_count =
      std::max<std::size_t>(affordable_samples(matching, comparison, 4 * leading_nodes), 2);
  comparison.suggestion = suggest(SwitchTrials(matching, groups, whole, samples, executor, comparison), candidates,
                                  sample_count, comparison.goes_by_kl);
}

}  // namespace onnxquant
