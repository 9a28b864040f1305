#include "search/rescue/layer_ranking.h"

#include "model/ops/weights.h"
#include "quant/plan/slow_regions.h"

namespace onnxquant {
namespace {

// Float activations cost a node's share of the time, and wider weights their share of the size.
std::vector<double> costs_of(std::span<const Layer> layers, const GraphIndex& index, const Statistics& statistics) {
  std::vector<double> costs;
  double total = 1;
  for (const auto& [name, is_weight] : layers) {
    const Node* node = index.node_named(name);  // Smoothing may have added it, and then it is not found.
    double amount = node ? float_nanoseconds(index, *node, statistics) : 0;
    if (is_weight)
      amount = static_cast<double>(index.constant(node->input(weight_layout(index, *node)->weight))->size());
    total += costs.emplace_back(amount);
  }
  // Each change also costs a little by itself, for the conversions around it.
  const double each = 0.3 / static_cast<double>(layers.size() + 1);
  for (double& cost : costs) cost = each + (cost / total);
  return costs;
}

}  // namespace

Layers::Layers(std::span<const NoiseSource> sources, const PlanInputs& inputs) {
  std::map<Layer, std::size_t> positions;
  for (const NoiseSource& source : sources) {
    std::vector<std::size_t>& own = problem.layers_of_source.emplace_back();
    for (const std::string& node : source.nodes) {
      const auto [position, is_new] = positions.try_emplace({node, source.is_weight}, all.size());
      if (is_new) all.push_back(position->first);
      own.push_back(position->second);
    }
  }
  problem.layer_costs = costs_of(all, *inputs.prepared, inputs.calibration->statistics);
}

std::vector<Layer> Layers::at(std::span<const std::size_t> positions) const {
  std::vector<Layer> layers(positions.size());
  std::ranges::transform(positions, layers.begin(), [&](std::size_t position) { return all[position]; });
  return layers;
}

std::size_t ranking_runs(const PlanInputs& inputs, std::size_t calibration_samples) {
  constexpr double free_nanoseconds = 1.2e9;
  constexpr double passes_over_calibration = 3;
  constexpr double nanoseconds_per_node = 3000;
  constexpr double fewest = 72;
  double run = 1;
  for (const Node* node : all_nodes(inputs.prepared->model().graph))
    run += nanoseconds_per_node + float_nanoseconds(*inputs.prepared, *node, inputs.calibration->statistics);
  return static_cast<std::size_t>(
      std::max({free_nanoseconds / run, passes_over_calibration * static_cast<double>(calibration_samples), fewest}));
}

HarmMeter::HarmMeter(const Candidate& candidate, std::span<const NoiseSource> sources, const Assessment& real,
                     const Samples& samples, const Executor& executor)
    : simulation_(candidate, sources, samples, executor),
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

std::vector<double> HarmMeter::measure(std::span<const NoiseSwitches> settings) const {
  std::vector<double> noises;
  for (const Evaluation& evaluation : evaluate(settings)) {
    double& sum = noises.emplace_back();
    for (std::size_t at = 0; at < weights_.size(); ++at)
      sum += weights_[at] * noise_of(evaluation.outputs[at].sqnr_db());
  }
  return noises;
}

std::vector<Evaluation> HarmMeter::evaluate(std::span<const NoiseSwitches> settings) const {
  return evaluator_.evaluate_each(
      settings.size(), [&](std::size_t at, const Feed& feed) { return simulation_.run(feed, settings[at]); }, "");
}

}  // namespace onnxquant
