#include "statistics/calibrate.h"

#include <algorithm>

#include "statistics/channels.h"

namespace onnxquant {
namespace {

TensorStatistics of_scaled(std::span<const float> values, const Shape& shape, const StatisticsCollector::Scaled& source,
                           Detail detail) {
  const std::size_t inner = channel_stride(shape, source.factors.size(), source.trailing_axes);
  if (constexpr std::size_t long_plane = 128; detail == Detail::extent && inner >= long_plane) {
    TensorStatistics seen{.count = values.size()};
    for (std::size_t plane = 0; plane * inner < values.size(); ++plane) {
      const auto [low, high, non_finite] = find_extent(values.subspan(plane * inner, inner));
      const float factor = source.factors[plane % source.factors.size()];
      seen.extent.merge({low * factor, high * factor, non_finite});
    }
    return seen;
  }
  thread_local std::vector<float> scaled;
  scaled.resize(std::max(scaled.size(), values.size()));
  const std::size_t run = inner == 1 ? source.factors.size() : inner;
  for (std::size_t start = 0; start < values.size(); start += run) {
    const auto part = values.subspan(start, run);
    if (inner == 1) {
      std::ranges::transform(part, source.factors, &scaled[start], std::multiplies{});
    } else {
      std::ranges::transform(
          part, &scaled[start],
          [factor = source.factors[start / inner % source.factors.size()]](float value) { return value * factor; });
    }
  }
  return TensorStatistics::of(std::span(scaled).first(values.size()), detail);
}

}  // namespace

StatisticsCollector::StatisticsCollector(const std::map<std::string, Scaled>& tensors, Detail detail)
    : entries_(tensors.size()), detail_(detail) {
  for (std::size_t at = 0; const auto& [name, source] : tensors) {
    entries_[at].name = name;
    entries_[at++].source = source;
  }
}

Watcher StatisticsCollector::watcher() {
  Watcher watcher{
      .see = [this](std::size_t /*sample*/, std::size_t tensor, std::span<const float> values, const Shape& shape) {
        Entry& entry = entries_[tensor];
        const TensorStatistics part = entry.source.factors.empty() ? TensorStatistics::of(values, detail_)
                                                                   : of_scaled(values, shape, entry.source, detail_);
        const std::scoped_lock lock(entry.mutex);
        entry.seen.merge(part);
      }};
  for (const Entry& entry : entries_) watcher.tensors.push_back(entry.source.tensor);
  return watcher;
}

std::map<std::string, TensorStatistics> StatisticsCollector::take() {
  std::map<std::string, TensorStatistics> tensors;
  for (Entry& entry : entries_) tensors[entry.name] = std::move(entry.seen);
  return tensors;
}

Statistics calibrate(const Model& model, const std::vector<std::string>& tensors, const Samples& samples, Detail detail,
                     const Runner& runner, std::vector<Watcher> riders) {
  std::map<std::string, StatisticsCollector::Scaled> plain;
  for (const std::string& name : tensors) plain[name] = {.tensor = name};
  StatisticsCollector collector(plain, detail);
  riders.push_back(collector.watcher());
  watch(model, riders, samples, "Calibrating", runner);
  return {.samples = samples.indices.size(), .tensors = collector.take()};
}

}  // namespace onnxquant
