#include "runtime/probe.h"

namespace onnxquant {

Probe::Probe(const Model& model, SessionOptions options)
    : observed_count_(options.observed.size()), session_(model, routed(std::move(options))) {}

SessionOptions Probe::routed(SessionOptions options) {
  options.observer = [this](std::size_t tensor, std::span<float> values, const Shape& shape) {
    std::unique_lock lock(mutex_);
    const Observer& observer = *observers_.at(std::this_thread::get_id());
    lock.unlock();
    observer(tensor, values, shape);
  };
  return options;
}

std::vector<Tensor> Probe::run(const Feed& feed, const Observer& observer) const {
  {
    const std::scoped_lock lock(mutex_);
    observers_[std::this_thread::get_id()] = &observer;
  }
  return session_.run(feed);
}

std::vector<Tensor> Probe::record(const Feed& feed, std::vector<std::vector<float>>& recorded) const {
  recorded.assign(observed_count_, {});
  return run(feed, [&](std::size_t tensor, std::span<const float> values, const Shape& /*shape*/) {
    recorded[tensor].insert(recorded[tensor].end(), values.begin(), values.end());
  });
}

}  // namespace onnxquant
