#include "base/os/resources.h"
#include "base/parallel.h"
#include "model/ops/operators.h"
#include "quant/algorithms/gptq.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

const Quantizer* quantizer_to_round(const GraphIndex& index, const Placement& placement, const SiteMap& sites,
                                    const Node& node) {
  const auto position = sites.at_input(node, 1);
  if (!position || has(node, Trait::transposed_convolution) || !filters_of(index, node) ||
      index.constant(node.input(0)))
    return nullptr;
  const Quantizer& quantizer = placement.quantizers[*position];
  return quantizer.sites.size() == 1 && !quantizer.is_tied && is_integer(quantizer.format.type) &&
                 traits(quantizer.format.type).bits <= 8
             ? &quantizer
             : nullptr;
}

// Returns how many input vectors of a length are kept. The Gram matrix of long ones can take longer than calibration
// itself, so their number grows with the samples.
std::size_t vectors_for(std::size_t length, std::size_t samples) {
  constexpr std::size_t most = 4096;
  return length > most / 4 ? std::clamp<std::size_t>(24 * samples, most / 2, most)
                           : std::max<std::size_t>(4 * length, most / 4);
}

// Returns, for each node whose input channels are rescaled, the combined factor of each channel.
HashMap<std::string, std::vector<float>> input_factors_of(const Plan& plan) {
  HashMap<std::string, std::vector<float>> all;
  for (const Rescaling& part : plan.rescalings) {
    if (part.side == Rescaling::Side::output) continue;
    std::vector<float>& factors = all.try_emplace(part.node, part.exponents.size(), 1.0F).first->second;
    std::ranges::transform(factors, factors_of(part.exponents), factors.begin(), std::multiplies{});
  }
  return all;
}

}  // namespace

GptqLayers::GptqLayers(const GraphIndex& index, const Placement& placement, const Samples& samples,
                       std::size_t memory_bytes)
    : samples_(samples.indices) {
  const SiteMap sites(placement);
  // Without a temporary folder, a few times the budget may still stay in memory.
  constexpr std::size_t most_budgets = 6;
  const std::size_t memory_limit = memory_bytes * (SpillFile::is_possible() ? 1 : most_budgets);
  std::size_t used = 0;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (!quantizer_to_round(index, placement, sites, *node)) continue;
    const Filters filters = *filters_of(index, *node);
    const std::size_t per_sample =
        (vectors_for(filters.inputs * filters.taps, samples_.size()) + samples_.size() - 1) / samples_.size();
    used += per_sample * samples_.size() * filters.all_inputs() * filters.taps * sizeof(std::uint16_t);
    if (used > memory_limit && !spill_) spill_ = std::make_shared<SpillFile>();
    layers_.push_back({node->name, node->input(0), std::make_unique<LayerInputs>(*node, filters, per_sample, spill_)});
  }
}

Observer GptqLayers::observer() {
  Observer observer{
      .see = [this](std::size_t sample, std::size_t layer, std::span<const float> values, const Shape& shape) {
        if (std::ranges::binary_search(samples_, sample)) layers_[layer].inputs->add(sample, values, shape);
      }};
  for (const Layer& layer : layers_) observer.tensors.push_back(layer.input);
  return observer;
}

RoundedWeights GptqLayers::round(const GraphIndex& index, const Plan& plan, const Executor& executor) {
  const float smallest_range = traits(plan.target).smallest_range;
  const SiteMap sites(plan);
  const auto input_factors = input_factors_of(plan);
  // The largest layers go first, so that the threads finish at about the same time.
  std::ranges::stable_sort(layers_, std::greater{}, [&](const Layer& layer) {
    return filters_of(index, *index.node_named(layer.node))->weight->size();
  });
  release_free_memory();  // What the trials have freed is too scattered to hold the Gram matrices.
  std::vector<std::optional<RoundedWeight>> results(layers_.size());
  parallel_stream(layers_.size(), executor.threads, [&](std::size_t at) {
    executor.log->progress("Rounding weights", at, layers_.size());
    return [&, at] {
      const Node& node = *index.node_named(layers_[at].node);
      const std::unique_ptr<LayerInputs> inputs = std::move(layers_[at].inputs);
      const Quantizer* quantizer = quantizer_to_round(index, plan, sites, node);
      if (!quantizer || inputs->count() == 0) return;
      inputs->load();
      const Filters filters = *filters_of(index, node);
      const float smallest_scale = smallest_range / static_cast<float>(quantizer->format.high - quantizer->format.low);
      const std::vector<float> factors =
          input_factors.contains(node.name) ? input_factors.at(node.name) : std::vector<float>(filters.all_inputs(), 1);
      results[at] = round_by_gptq(filters, *quantizer, *inputs, factors, smallest_scale);
    };
  });
  executor.log->progress("Rounding weights", layers_.size(), layers_.size());
  // Freeing a large file waits for the disk.
  if (spill_) closing_spill_ = std::async(std::launch::async, [file = std::move(spill_)]() mutable { file.reset(); });
  RoundedWeights roundings;
  for (std::size_t at = 0; at < layers_.size(); ++at) {
    if (results[at]) roundings[layers_[at].node] = std::move(*results[at]);
  }
  return roundings;
}

}  // namespace onnxquant
