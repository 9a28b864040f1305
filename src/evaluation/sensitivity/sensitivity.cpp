#include <ranges>

#include "evaluation/evaluator.h"
#include "evaluation/sensitivity/measurements.h"
#include "model/ops/operators.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// Above this SQNR, a difference comes only from the order of floating-point sums.
constexpr double exact_db = 100;
constexpr std::size_t most_samples = 16;
constexpr std::size_t leading_nodes = 10;
constexpr std::size_t leading_samples = 4;

using Group = std::vector<const Segment*>;
using Switches = std::vector<std::int64_t>;

// Returns the `count` samples with the lowest SQNR at the outputs.
Samples hardest_samples(const Samples& samples, const Comparison& comparison, std::size_t count) {
  Samples hardest{.dataset = samples.dataset};
  for (const auto& [sqnr_db, index] : comparison.hardest | std::views::take(count)) hardest.indices.push_back(index);
  std::ranges::sort(hardest.indices);
  return hardest;
}

// Measures the worst output's SQNR with some groups quantized and the others float, all in one session.
class SwitchTrials {
 public:
  SwitchTrials(const Matching& matching, std::span<const Group> groups, GraftOptions options, const Samples& samples,
               const Executor& executor, const Comparison& comparison)
      : grafted_(graft_switchable(matching, groups, options)),
        session_(grafted_.model, {.optimize = options.fused}),
        samples_(&samples),
        executor_(&executor),
        comparison_(&comparison) {}

  [[nodiscard]] std::vector<double> run(std::span<const Switches> settings, std::size_t sample_count,
                                        std::string_view stage) const {
    const Evaluator evaluator([&](const Feed& feed) { return run(feed, Switches(settings.front().size())); },
                              hardest_samples(*samples_, *comparison_, sample_count), *executor_);
    const auto run_setting = [&](std::size_t at, const Feed& feed) { return run(feed, settings[at]); };
    std::vector<double> sqnr_db;
    for (const Evaluation& evaluation : evaluator.evaluate_each(settings.size(), run_setting, stage))
      sqnr_db.push_back(worst_db(evaluation.outputs));
    return sqnr_db;
  }

 private:
  [[nodiscard]] std::vector<Tensor> run(Feed feed, const Switches& switches) const {
    feed[grafted_.switches] = from_integers(ElementType::boolean, {std::ssize(switches)}, switches);
    return session_.run(feed);
  }

  Switchable grafted_;
  Session session_;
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
  if (!order.empty()) sort_first(order.size(), samples);
  if (!order.empty() && samples < leading_samples) sort_first(leading_nodes, leading_samples);
  return order;
}

// A node's result stays quantized until its readers, and the nodes that those pass it on to, are float too.
void switch_off_readers(const Matching& matching, std::span<const SuspectNode> candidates, std::size_t writer,
                        Switches& switches) {
  std::set<std::size_t> carriers;
  for (const Segment* segment : candidates[writer].group) carriers.insert(segment->result);
  for (std::size_t at = writer + 1; at < candidates.size(); ++at) {
    for (const Segment* segment : candidates[at].group) {
      if (std::ranges::none_of(segment->inputs, [&](std::size_t input) { return carriers.contains(input); })) continue;
      switches[at] = 0;
      if (only_selects_values(*segment->main_node) || !matching.matches()[segment->result].grid)
        carriers.insert(segment->result);
    }
  }
}

Comparison::Suggestion suggest(const Matching& matching, const SwitchTrials& trials,
                               std::span<const SuspectNode> candidates, std::span<const std::size_t> order,
                               std::size_t samples) {
  constexpr double worth_a_node_db = 0.25;
  constexpr double enough_db = 35;
  constexpr double flawless_db = 80;
  constexpr std::size_t most_excluded = 42;
  const auto excluded = [](const Switches& switches) { return static_cast<double>(std::ranges::count(switches, 0)); };
  // The trials leave the worst node in float, then the worst two, and ever more, both with their readers and without.
  std::vector<Switches> settings(1, Switches(candidates.size(), 1));
  Switches alone = settings[0];
  Switches with_readers = settings[0];
  for (std::size_t count = 1, next = 1; count <= std::min(order.size(), most_excluded); ++count) {
    alone[order[count - 1]] = with_readers[order[count - 1]] = 0;
    switch_off_readers(matching, candidates, order[count - 1], with_readers);
    if (count < next) continue;
    next = count + std::max<std::size_t>(count / 2, 1);
    for (const Switches* setting : {&alone, &with_readers}) {
      // A suggestion to quantize nothing would be useless.
      const bool leaves_some =
          settings.size() == 1 || std::ranges::any_of(order, [&](std::size_t at) { return (*setting)[at] == 1; });
      if (leaves_some && std::ranges::count(settings, *setting) == 0) settings.push_back(*setting);
    }
  }
  const std::vector<double> sqnr_db = trials.run(settings, samples, "Trying exclusions");
  const double ceiling = std::max(enough_db, sqnr_db[0] + 6);
  const auto merit = [&](std::size_t at) {
    return std::min(sqnr_db[at], ceiling) - (worth_a_node_db * excluded(settings[at]));
  };
  std::size_t best = 1;
  for (std::size_t at = 2; at < settings.size(); ++at) best = merit(at) > merit(best) ? at : best;

  Comparison::Suggestion suggestion{.before_db = sqnr_db[0], .after_db = sqnr_db[best]};
  if (sqnr_db[0] > flawless_db) return suggestion;
  std::vector<std::size_t> listed(order.begin(), order.end());
  for (std::size_t at = 0; at < candidates.size(); ++at) {
    if (candidates[at].suspect.own_db > exact_db) listed.push_back(at);
  }
  for (const std::size_t at : listed) {
    if (settings[best][at] == 0) suggestion.nodes.push_back(candidates[at].suspect.name);
  }
  return suggestion;
}

}  // namespace

void rank_nodes(const Matching& matching, const Samples& samples, const Executor& executor, Comparison& comparison) {
  if (matching.segments().empty()) return;
  const Samples few =
      hardest_samples(samples, comparison, std::max(affordable_samples(matching, comparison, 8), leading_samples));
  std::vector<SuspectNode> candidates = find_candidates(matching, few, executor, comparison);
  if (candidates.empty()) return;
  std::vector<Group> groups;
  std::ranges::transform(candidates, std::back_inserter(groups), &SuspectNode::group);

  // A fused kernel needs quantized inputs, so each segment must bring its own.
  const GraftOptions whole{.blame = Blame::both, .fused = comparison.fusion_differs};
  const std::vector<std::size_t> order = measure_effects(
      SwitchTrials(matching, groups, whole.fused ? whole : GraftOptions{}, samples, executor, comparison), candidates,
      affordable_samples(matching, comparison, candidates.size()));
  for (const std::size_t at : order) comparison.nodes.push_back(candidates[at].suspect);
  if (order.empty()) return;
  const std::size_t sample_count =
      std::max<std::size_t>(affordable_samples(matching, comparison, 2 * leading_nodes), 2);
  comparison.suggestion = suggest(matching, SwitchTrials(matching, groups, whole, samples, executor, comparison),
                                  candidates, order, sample_count);
}

}  // namespace onnxquant
