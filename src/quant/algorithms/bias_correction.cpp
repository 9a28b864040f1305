#include "quant/algorithms/bias_correction.h"

#include <cmath>
#include <mutex>

#include "model/ops/filters.h"
#include "model/ops/operators.h"
#include "quant/emit/emit.h"
#include "runtime/statistics/channels.h"

namespace onnxquant {
namespace {

constexpr std::size_t lockstep_bytes = std::size_t{512} << 20U;

struct Layer {
  std::string node;
  Node measured_at;  // The layer's own node, or the Add between it and a Relu or Clip.
  ChannelAxis axis;
  std::vector<ChannelStatistics> expected;  // `expected` and `actual` have one entry for each sample.
  std::vector<ChannelStatistics> actual;
  std::vector<float> shift;
};

// Frees the half of the statistics that a shift does not need.
ChannelStatistics sums_of(ChannelStatistics seen) {
  return {.count = seen.count, .sums = std::move(seen.sums), .within_limits = std::move(seen.within_limits)};
}

// Returns each channel's mean error, shrunk by the part that is sampling noise, which shows as spread between samples.
std::vector<float> shift_of(const Layer& layer) {
  std::vector<float> shift(layer.axis.channels);
  constexpr double fewest_values = 8;
  for (std::size_t channel = 0; channel < shift.size(); ++channel) {
    // For each sample, this holds the summed error and the number of values that a shift would move.
    std::vector<std::pair<double, double>> parts;
    double mean = 0;
    double count = 0;
    for (std::size_t sample = 0; sample < layer.actual.size(); ++sample) {
      const ChannelStatistics& expected = layer.expected[sample];
      const ChannelStatistics& actual = layer.actual[sample];
      if (actual.count != expected.count || actual.count == 0) continue;
      parts.emplace_back(expected.sums[channel] - actual.sums[channel],
                         std::max(expected.within_limits[channel], actual.within_limits[channel]));
      mean += parts.back().first;
      count += parts.back().second;
    }
    if (count < fewest_values) continue;
    mean /= count;
    double chance = 0;
    for (const auto& [error, moved] : parts) chance += std::pow((error - (mean * moved)) / count, 2);
    if (std::isfinite(mean) && mean * mean > chance) shift[channel] = static_cast<float>(mean - (chance / mean));
  }
  return shift;
}

// Returns the quantized model with its weights dequantized in advance, so that this is not repeated for each sample.
Model simulation(Model model, Plan plan, std::size_t threads) {
  {
    Editor editor(model);
    round_weights_in_place(editor, plan, threads);
  }
  plan.integer_biases.clear();
  plan.lowerings = {.fusion_barriers = false};
  return emit(std::move(model), plan, threads).model;
}

std::vector<Layer> find_layers(const GraphIndex& index, const Placement& placement) {
  const SiteMap sites(placement);
  std::vector<Layer> layers;
  HashSet<const Node*> seen;
  for (const Node& node : index.model().graph.nodes) {
    if (!sites.at_input(node, 1) || !bias_of(index, node)) continue;
    const Filters filters = *filters_of(index, node);
    const Node* sum = index.sole_consumer(node.output(0));
    const bool keeps_shape = sum && has(*sum, Trait::adds) && index.type(sum->output(0)).shape &&
                             index.type(sum->output(0)) == index.type(node.output(0));
    const Node* last = keeps_shape && !relevant_interval(index, sum->output(0)).contains({}) ? sum : &node;
    const ChannelAxis axis{filters.all_outputs(), filters.trailing_axes, relevant_interval(index, last->output(0))};
    if (seen.insert(last).second) layers.push_back({.node = node.name, .measured_at = *last, .axis = axis});
  }
  return layers;
}

}  // namespace

std::map<std::string, ChannelAxis> bias_outputs(const GraphIndex& index, const Placement& placement) {
  std::map<std::string, ChannelAxis> outputs;
  for (const Layer& layer : find_layers(index, placement)) outputs[layer.measured_at.output(0)] = layer.axis;
  return outputs;
}

// A rescaling passes only through clamps at zero, so it changes no count. Only the sums are read later.
Survey rescaled_means(Survey means, const Rewrites& rewrites) {
  for (const auto& rewrite : rewrites) {
    std::erase_if(means, [&](const auto& entry) {
      const auto scaled = rewrite->tensors.find(entry.first);
      return scaled != rewrite->tensors.end() && scaled->second.factors.size() != merged(entry.second).sums.size();
    });
    for (auto& [name, samples] : means) {
      if (!rewrite->tensors.contains(name)) continue;
      for (auto& [sample, seen] : samples)
        std::ranges::transform(seen.sums, rewrite->tensors.at(name).factors, seen.sums.begin(), std::multiplies{});
    }
  }
  return means;
}

BiasShifts correct_biases(Candidate candidate, const Samples& samples, const Executor& executor, Survey expected) {
  auto& [model, plan] = candidate;
  std::vector<Layer> layers = find_layers(GraphIndex(model), plan);
  if (layers.empty()) return {};

  const Samples some = evenly_spaced(samples, most_bias_samples);
  std::map<std::string, ChannelAxis> missing;
  for (const Layer& layer : layers) {
    if (!expected.contains(layer.measured_at.output(0))) missing[layer.measured_at.output(0)] = layer.axis;
  }
  expected.merge(survey_channels(model, missing, some, executor));
  std::size_t largest = 1;
  for (const auto& [name, seen] : expected) largest = std::max(largest, merged(seen).largest_size);
  // Each sample holds about three tensors of the largest size while it waits for the others.
  const Samples few = evenly_spaced(some, std::max<std::size_t>(lockstep_bytes / (3 * largest * sizeof(float)), 2));

  const Model simulated = simulation(std::move(model), std::move(plan), executor.threads);
  const GraphIndex simulated_index(simulated);
  SessionOptions options{.optimize = false, .borrows_weights = true};
  for (Layer& layer : layers) {
    for (const std::size_t sample : few.indices)
      layer.expected.push_back(sums_of(std::move(expected[layer.measured_at.output(0)][sample])));
    layer.actual.resize(few.indices.size());
    options.observed.push_back(simulated_index.node_named(layer.measured_at.name)->output(0));
  }
  // Each layer is measured on all samples, and then corrected in each of them before the next layer runs.
  std::mutex mutex;
  executor.run_in_lockstep(
      executor.load_quantized(simulated, options), few, "Correcting biases",
      [&](std::size_t sample, std::size_t at, std::span<float> values, const Shape& shape) {
        layers[at].actual[sample] = sums_of(ChannelStatistics::of(values, shape, layers[at].axis));
      },
      [&](std::size_t /*sample*/, std::size_t at, std::span<float> values, const Shape& shape) {
        std::unique_lock lock(mutex);
        if (layers[at].shift.empty()) layers[at].shift = shift_of(layers[at]);
        lock.unlock();
        combine_with_channels(values, shape, layers[at].shift, layers[at].axis.trailing_axes, values, std::plus{});
      });

  BiasShifts shifts;
  for (Layer& layer : layers) {
    if (std::ranges::any_of(layer.shift, [](float value) { return value != 0; }))
      shifts[layer.node] = std::move(layer.shift);
  }
  return shifts;
}

}  // namespace onnxquant
