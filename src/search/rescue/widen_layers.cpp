#include "search/rescue/widen_layers.h"

#include "model/ops/weights.h"
#include "quant/plan/slow_regions.h"
#include "search/rescue/simulation.h"

namespace onnxquant {
namespace {

NodeOverride wholly_float() { return {.reason = "rescue found its error too large"}; }

// 16 bits are as good as float32 for a weight, at half the size.
NodeOverride wider_weights(const Recipe& recipe) {
  NodeFormat format = recipe.placement->format.with_float_activations();
  if (!recipe.target->restores_weights || traits(format.weight.type).bits > 8 || !is_integer(format.weight.type))
    return wholly_float();
  format.weight = format.table = make_format(ElementType::int16, /*symmetric=*/true);
  return {format, "rescue made it compute in float; its weights are stored with 16 bits"};
}

// One thing that the search can change about a node.
struct Layer {
  std::string node;
  bool is_weight = false;

  auto operator<=>(const Layer&) const = default;
};

// The layers of some sources, each with the cost of widening it.
struct Layers {
  Layers(std::span<const NoiseSource> sources, const PlanInputs& inputs) {
    std::map<Layer, std::size_t> positions;
    for (const NoiseSource& source : sources) {
      std::vector<std::size_t>& own = problem.layers_of_source.emplace_back();
      for (const std::string& node : source.nodes) {
        // A node with wider weights computes in float too.
        for (const bool is_weight : source.is_weight ? std::vector{false, true} : std::vector{false}) {
          const auto [position, is_new] = positions.try_emplace({node, is_weight}, all.size());
          if (is_new) all.push_back(position->first);
          own.push_back(position->second);
        }
      }
    }
    set_costs(*inputs.prepared, inputs.calibration->statistics);
  }

  // Float activations cost a node's share of the time, and wider weights twice their share of the size.
  void set_costs(const GraphIndex& index, const Statistics& statistics) {
    constexpr double size_over_time = 2;
    std::array totals{1.0, 1.0};
    for (const auto& [name, is_weight] : all) {
      const Node* node = index.node_named(name);  // Smoothing may have added it, and then it is not found.
      double amount = node ? float_nanoseconds(index, *node, statistics) : 0;
      if (is_weight)
        amount = static_cast<double>(index.constant(node->input(weight_layout(index, *node)->weight))->size());
      problem.layer_costs.push_back(amount);
      totals.at(is_weight ? 1 : 0) += amount;
    }
    // Each change also costs a little by itself, for the conversions around it.
    const double each = 0.3 / static_cast<double>(all.size() + 1);
    for (std::size_t at = 0; at < all.size(); ++at) {
      double& cost = problem.layer_costs[at];
      cost = each + (all[at].is_weight ? size_over_time * cost / totals[1] : cost / totals[0]);
    }
  }

  // Returns some of `all`, the costliest first.
  [[nodiscard]] std::vector<Layer> by_cost(std::vector<std::size_t> positions) const {
    std::ranges::stable_sort(positions, std::greater{}, [&](std::size_t at) { return problem.layer_costs[at]; });
    std::vector<Layer> layers(positions.size());
    std::ranges::transform(positions, layers.begin(), [&](std::size_t at) { return all[at]; });
    return layers;
  }

  std::vector<Layer> all;
  HarmProblem problem;
};

PlanInputs widened(PlanInputs inputs, std::span<const Layer> layers, const Widening& widening) {
  auto& overrides = inputs.recipe.placement->overrides;
  for (const auto& [node, is_weight] : layers) {
    if (is_weight) {
      overrides[node] = wider_weights(inputs.recipe);
    } else if (widening.activations) {
      overrides.try_emplace(node, *wider_activations(inputs.recipe));
    }
  }
  // The shifts were fitted to the errors of the layers as they were.
  inputs.corrections.bias_shifts.clear();
  return inputs;
}

// Returns how many settings may be simulated. That costs a few times the calibration, or a few seconds if that is more.
std::size_t ranking_budget(const PlanInputs& inputs, const Widening& widening) {
  constexpr double free_nanoseconds = 1.2e9;
  constexpr double passes_over_calibration = 3;
  constexpr double nanoseconds_per_node = 3000;
  double run = 1;
  for (const Node* node : all_nodes(inputs.prepared->model().graph))
    run += nanoseconds_per_node + float_nanoseconds(*inputs.prepared, *node, inputs.calibration->statistics);
  const double runs =
      std::max(free_nanoseconds / run, passes_over_calibration * static_cast<double>(widening.calibration_samples));
  return std::max<std::size_t>(static_cast<std::size_t>(runs) / widening.ranking_samples.indices.size(), 24);
}

// Measures sets of sources in a simulation. Each output counts as much as it suffers in the real model.
class HarmMeter {
 public:
  HarmMeter(const Candidate& candidate, std::span<const NoiseSource> sources, const Assessment& real,
            const Samples& samples, const Executor& executor)
      : simulation_(candidate, sources, executor),
        evaluator_([this, off = NoiseSwitches(sources.size())](const Feed& feed) { return simulation_.run(feed, off); },
                   output_traits(with_scores_as_outputs(candidate.model)), samples, executor) {
    evaluator_.keep_in_memory();
    const NoiseSwitches all(sources.size(), true);
    for (std::size_t at = 0; const Difference& output : std::vector(evaluate({&all, 1}).front().outputs)) {
      const double noise = noise_of(output.sqnr_db());
      weights_.push_back(noise > 0 ? real.output_noises[at] / noise : 0);
      ++at;
    }
  }

  [[nodiscard]] std::vector<double> measure(std::span<const NoiseSwitches> settings) const {
    std::vector<double> noises;
    for (const Evaluation& evaluation : evaluate(settings)) {
      double& sum = noises.emplace_back();
      for (std::size_t at = 0; at < weights_.size(); ++at)
        sum += weights_[at] * noise_of(evaluation.outputs[at].sqnr_db());
    }
    return noises;
  }

 private:
  [[nodiscard]] std::vector<Evaluation> evaluate(std::span<const NoiseSwitches> settings) const {
    return evaluator_.evaluate_each(
        settings.size(), [&](std::size_t at, const Feed& feed) { return simulation_.run(feed, settings[at]); }, "");
  }

  Simulation simulation_;
  Evaluator evaluator_;
  std::vector<double> weights_;
};

// The simulation only ranks, and a bold round may overshoot. So this takes back the costliest changes, in ever smaller
// batches, as long as the real model stays at the goal.
void take_back_needless(std::vector<Layer> changed, const PlanInputs& start, const Widening& widening, double goal_db,
                        Trials& trials) {
  constexpr int most_attempts = 10;
  constexpr double slack_db = 1.5;
  std::size_t kept = 0;  // So many layers at the front are known to be needed.
  std::size_t batch = std::max<std::size_t>(changed.size() / 4, 1);
  for (int attempt = 0; attempt < most_attempts && kept < changed.size() && changed.size() > 1; ++attempt) {
    if (trials.assessment().safe_db < goal_db + slack_db) return;
    std::vector<Layer> fewer = changed;
    const auto first = fewer.begin() + static_cast<std::ptrdiff_t>(kept);
    fewer.erase(first, first + static_cast<std::ptrdiff_t>(std::min(batch, fewer.size() - kept)));
    PlanInputs inputs = widened(start, fewer, widening);
    if (Assessment found = trials.assess(inputs); found.safe_db >= goal_db) {
      trials.adopt(std::move(inputs), std::move(found));
      changed = std::move(fewer);
    } else if (batch > 1) {
      batch = (batch + 2) / 3;
    } else {
      ++kept;
      batch = std::max<std::size_t>((changed.size() - kept) / 4, 1);
    }
  }
}

// Returns a step for each kind of override. One that has changed only nodes without weights lists none.
std::vector<RescueStep> steps_of(Trials& trials, BeforeAfter<double> sqnr_db) {
  const PlacementRules& rules = *trials.inputs().recipe.placement;
  const GraphIndex index(trials.candidate().model);  // It also has the nodes that smoothing has added.
  std::array<std::optional<RescueStep>, 4> kinds;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (!rules.overrides.contains(node->name)) continue;
    const NodeFormat* format = rules.format_of(*node);
    std::size_t kind = format && format->activation ? 0 : 1;
    if (!format || format->weight.type != rules.format.weight.type) kind = format ? 2 : 3;
    constexpr std::array names{"16_bit_activations", "float_activations", "16_bit_weights", "float_layers"};
    if (!kinds.at(kind)) kinds.at(kind) = {names.at(kind), sqnr_db};
    if (weight_layout(index, *node)) kinds.at(kind)->nodes.push_back(node->name);
  }
  std::vector<RescueStep> steps;
  for (const auto& step : kinds) {
    if (step) steps.push_back(*step);
  }
  return steps;
}

}  // namespace

std::optional<NodeOverride> wider_activations(const Recipe& recipe) {
  const NodeFormat& usual = recipe.placement->format;
  if (!usual.activation && !recipe.lowerings.dynamic) return std::nullopt;
  // A float operator would leave such a device, so 16 bits are all that it has.
  if (recipe.target->spread == Spread::everywhere)
    return traits(usual.activation->type).bits == 8 ? std::optional(NodeOverride{usual.with_wide_activations()})
                                                    : std::nullopt;
  if (!recipe.target->restores_weights || !is_integer(usual.weight.type)) return wholly_float();
  return NodeOverride{usual.with_float_activations(),
                      "rescue made it compute in float; its weights are stored quantized"};
}

std::vector<RescueStep> widen_layers(Trials& trials, const Widening& widening, const Executor& executor) {
  constexpr std::size_t most_rounds = 8;
  constexpr double least_gain_db = 1;
  const PlanInputs start = trials.inputs();
  const Assessment first = trials.assessment();
  const Candidate candidate = trials.candidate();
  const bool integer_io = start.recipe.placement->integer_io;

  // Widening all activations shows how far that can go, and so whether weights must be considered too.
  std::vector<NoiseSource> sources = noise_sources(candidate, integer_io, /*with_weights=*/false);
  if (!widening.activations) sources.clear();
  double best_db =
      sources.empty() ? first.safe_db : trials.assess(widened(start, Layers(sources, start).all, widening)).safe_db;
  if (best_db < rescue_goal_db + 2 && widening.weights && !integer_io) {
    sources = noise_sources(candidate, integer_io, /*with_weights=*/true);
    best_db = sqnr_limit_db;
  }
  const double goal_db = std::min(rescue_goal_db, best_db - least_gain_db);
  if (sources.empty() || goal_db < first.safe_db + (goal_db < poor_db ? least_gain_db : 0)) return {};

  const HarmMeter meter(candidate, sources, first, widening.ranking_samples, executor);
  Layers layers(sources, start);
  const std::size_t budget = layers.problem.budget = ranking_budget(start, widening);
  std::size_t measured = 0;
  layers.problem.measure = [&](std::span<const NoiseSwitches> settings) {
    executor.log->progress("Rescue: ranking layers", std::min(measured, budget - 1), budget);
    measured += settings.size();
    return meter.measure(settings);
  };
  HarmSearch search(layers.problem);

  std::pair best{start, first};
  const double floor = noise_of(best_db);
  for (std::size_t round = 0; round < most_rounds && trials.assessment().safe_db < goal_db; ++round) {
    // Each round that falls short makes the next one bolder.
    const double needed = (noise_of(goal_db) - floor) / (noise_of(trials.assessment().safe_db) - floor);
    if (!search.reduce_to(needed * std::pow(0.85, round + 1))) break;
    const std::vector<Layer> changed = layers.by_cost(search.changed());
    trials.adopt(widened(start, changed, widening));
    if (widening.refit && trials.assessment().safe_db < goal_db) widening.refit();
    executor.log->step("Rescue: {:.1f} dB with a margin, after widening {}", trials.assessment().safe_db,
                       counted(changed.size(), "layer"));
    const double needed_gain_db = trials.assessment().safe_db < poor_db ? least_gain_db : 0;
    if (trials.assessment().safe_db > best.second.safe_db + needed_gain_db)
      best = {trials.inputs(), trials.assessment()};
  }
  executor.log->progress("Rescue: ranking layers", budget, budget);
  trials.adopt(best.first, best.second);
  if (best.second.safe_db <= first.safe_db) return {};
  take_back_needless(layers.by_cost(search.changed()), start, widening, goal_db, trials);
  return steps_of(trials, {first.sqnr_db, trials.assessment().sqnr_db});
}

}  // namespace onnxquant
