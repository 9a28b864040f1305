#include "algorithms/bias_correction.h"

#include <algorithm>
#include <barrier>
#include <cmath>
#include <future>
#include <semaphore>

#include "graph/editor.h"
#include "ops/filters.h"
#include "ops/readers.h"
#include "quant/emit.h"
#include "quant/quantize_tensor.h"
#include "runtime/probe.h"
#include "statistics/channels.h"

namespace onnxquant {
namespace {

constexpr std::size_t budget_bytes = std::size_t{512} << 20U;

struct Layer {
  std::string node;
  const Node* measured_at = nullptr;  // It, or the Add between it and a clamp.
  ChannelAxis axis;
  std::vector<ChannelStatistics> expected;  // For each sample, like `actual`.
  std::vector<ChannelStatistics> actual;
  std::vector<float> shift;
};

// With few values, most of a measured mean is chance. That part shows in how the samples disagree, and is left.
std::vector<float> shift_of(const Layer& layer) {
  std::vector<float> shift(layer.axis.channels);
  constexpr double fewest_values = 8;
  for (std::size_t channel = 0; channel < shift.size(); ++channel) {
    // Of each sample: its summed error, and how many of its values a shift would move.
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

// The quantized model in float arithmetic: its weights are rounded once, and not by each sample.
Model simulation(Model model, Plan plan, std::size_t threads) {
  {
    Editor editor(model);
    for (Quantizer& quantizer : plan.quantizers) {
      // A constant may share its scale with other tensors, and then keeps its Q/DQ like them.
      const auto reads_the_weight = [&](const Site& site) {
        return !site.node.empty() && site.tensor == quantizer.sites.front().tensor && editor.constant(site.tensor);
      };
      if (!quantizer.enabled || !std::ranges::all_of(quantizer.sites, reads_the_weight)) continue;
      const Tensor codes = quantize_weight(*editor.constant(quantizer.sites.front().tensor), quantizer);
      const Tensor rounded = dequantize_tensor(codes, quantizer.encodings, quantizer.axis, quantizer.block_size);
      for (const Site& site : quantizer.sites)
        editor.set_constant_input(*editor.node_named(site.node), site.input, site.tensor, rounded);
      quantizer.enabled = false;
    }
  }
  plan.integer_biases.clear();
  plan.finish = {.shields = false};
  return emit(std::move(model), plan, threads).model;
}

// Runs all samples at once, and lets them wait for each other behind each layer.
class Lockstep {
 public:
  Lockstep(std::vector<Layer>& layers, std::size_t samples, std::size_t threads)
      : layers_(&layers),
        all_arrived_(static_cast<std::ptrdiff_t>(samples)),
        cores_(static_cast<std::ptrdiff_t>(threads)) {}

  void run(const Probe& probe, std::span<const Feed> feeds) {
    std::vector<std::future<void>> runs;
    try {
      while (runs.size() < feeds.size())
        runs.push_back(
            std::async(std::launch::async, [&, sample = runs.size()] { run_one(probe, feeds[sample], sample); }));
    } catch (...) {
      for (std::size_t absent = runs.size(); absent < feeds.size(); ++absent) all_arrived_.arrive_and_drop();
      throw;
    }
    for (std::future<void>& finished : runs) finished.get();
  }

 private:
  void run_one(const Probe& probe, const Feed& feed, std::size_t sample) {
    const auto leave = [](Lockstep* self) {
      self->cores_.release();
      self->all_arrived_.arrive_and_drop();
    };
    cores_.acquire();
    const std::unique_ptr<Lockstep, decltype(leave)> guard(this, leave);
    std::ignore = probe.run(feed, [&](std::size_t position, std::span<float> values, const Shape& shape) {
      Layer& layer = (*layers_)[position];
      layer.actual[sample] = ChannelStatistics::of(values, shape, layer.axis);
      cores_.release();
      all_arrived_.arrive_and_wait();
      cores_.acquire();
      {
        const std::scoped_lock lock(mutex_);
        if (layer.shift.empty()) layer.shift = shift_of(layer);
      }
      const std::size_t inner = channel_stride(shape, layer.axis.channels, layer.axis.trailing_axes);
      for (std::size_t start = 0, channel = 0; start < values.size();
           start += inner, channel = channel + 1 == layer.shift.size() ? 0 : channel + 1) {
        const float shift = layer.shift[channel];
        for (float& value : values.subspan(start, inner)) value += shift;
      }
    });
  }

  std::vector<Layer>* layers_;
  std::barrier<> all_arrived_;
  std::counting_semaphore<> cores_;
  std::mutex mutex_;
};

}  // namespace

BiasShifts correct_biases(const Model& model, const Plan& plan, const Samples& samples, const Runner& runner) {
  const GraphIndex index(model);
  const SiteMap sites(plan);
  std::vector<Layer> layers;
  std::map<std::string, ChannelAxis> outputs;
  for (const Node& node : model.graph.nodes) {
    if (!sites.at_input(node, 1) || !bias_of(index, node)) continue;
    const Filters filters = *filters_of(index, node);
    const Node* sum = index.sole_consumer(node.output(0));
    const bool keeps_shape = sum && sum->is("Add") && index.type(sum->output(0)).shape &&
                             index.type(sum->output(0)) == index.type(node.output(0));
    const Node* last = keeps_shape && !relevant_interval(index, sum->output(0)).contains({}) ? sum : &node;
    const ChannelAxis axis{filters.all_outputs(), filters.trailing_axes, relevant_interval(index, last->output(0))};
    if (outputs.try_emplace(last->output(0), axis).second)
      layers.push_back({.node = node.name, .measured_at = last, .axis = axis});
  }
  if (layers.empty()) return {};

  Survey expected = survey_channels(model, outputs, samples, runner);
  std::size_t largest = 1;
  for (const auto& [name, seen] : expected) largest = std::max(largest, merged(seen).largest_size);
  // A sample holds about three such tensors while it waits.
  const Samples few = evenly_spaced(samples, std::max<std::size_t>(budget_bytes / (3 * largest * sizeof(float)), 2));
  std::vector<Feed> feeds(few.indices.size());
  for_each_sample(few, runner.threads, "Correcting biases", *runner.log,
                  [&](std::size_t position, const Feed& feed) { feeds[position] = feed; });

  const Model simulated = simulation(model, plan, runner.threads);
  const GraphIndex simulated_index(simulated);
  SessionOptions options{.optimize = false};
  for (Layer& layer : layers) {
    for (const std::size_t sample : few.indices)
      layer.expected.push_back(std::move(expected[layer.measured_at->output(0)][sample]));
    layer.actual.resize(feeds.size());
    options.observed.push_back(simulated_index.node_named(layer.measured_at->name)->output(0));
  }
  Lockstep(layers, feeds.size(), runner.threads).run(Probe(simulated, options), feeds);

  BiasShifts shifts;
  for (Layer& layer : layers) {
    if (std::ranges::any_of(layer.shift, [](float value) { return value != 0; }))
      shifts[layer.node] = std::move(layer.shift);
  }
  return shifts;
}

}  // namespace onnxquant
