#include "runtime/statistics/collect.h"

#include <deque>
#include <mutex>
#include <set>

#include "model/shapes/element_types.h"
#include "runtime/statistics/channels.h"

namespace onnxquant {
namespace {

TensorStatistics of_scaled(std::span<const float> values, const Shape& shape, const ScaledTensor& source,
                           Detail detail) {
  thread_local std::vector<float> scaled;
  scaled.resize(std::max(scaled.size(), values.size()));
  combine_with_channels(values, shape, source.factors, source.trailing_axes, scaled, std::multiplies{});
  return TensorStatistics::of(std::span(scaled).first(values.size()), detail);
}

}  // namespace

std::vector<Statistics> collect_statistics(const Model& model,
                                           std::span<const std::map<std::string, ScaledTensor>> requests, Detail detail,
                                           const Samples& samples, const Executor& executor,
                                           std::vector<Observer> others) {
  struct Entry {
    const ScaledTensor* source;
    TensorStatistics* total;
    std::mutex mutex;
  };
  std::vector<Statistics> results(requests.size(), {.samples = samples.indices.size()});
  std::deque<Entry> entries;
  Observer& counter = others.emplace_back();
  for (std::size_t at = 0; at < requests.size(); ++at) {
    for (const auto& [name, source] : requests[at]) {
      entries.emplace_back(&source, &results[at].tensors[name]);
      counter.tensors.push_back(source.tensor);
    }
  }
  counter.see = [&](std::size_t /*sample*/, std::size_t tensor, std::span<const float> values, const Shape& shape) {
    auto& [source, total, mutex] = entries[tensor];
    const TensorStatistics part =
        source->factors.empty() ? TensorStatistics::of(values, detail) : of_scaled(values, shape, *source, detail);
    const std::scoped_lock lock(mutex);
    total->merge(part);
  };
  executor.observe(model, samples, "Calibrating", others);
  return results;
}

std::map<std::string, ScaledTensor> unscaled(std::span<const std::string> tensors) {
  std::map<std::string, ScaledTensor> request;
  for (const std::string& name : tensors) request[name] = {.tensor = name};
  return request;
}

std::vector<std::string> float_activations(const GraphIndex& index) {
  const ElementTypes types(index.model());
  std::set<std::string> names;
  for (const Node* node : all_nodes(index.model().graph)) {
    for (const auto* side : {&node->inputs, &node->outputs}) {
      for (const std::string& name : *side) {
        // Observing a dequantized weight would make ONNX Runtime treat it as an activation.
        const Node* dequantizer = index.producer(name, "DequantizeLinear");
        if (types.is_float32(name) && !index.constant(name) && !(dequantizer && index.constant(dequantizer->input(0))))
          names.insert(name);
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace onnxquant
