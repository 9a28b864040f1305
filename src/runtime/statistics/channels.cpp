#include "runtime/statistics/channels.h"

#include <Eigen/Core>

#include <mutex>

#include "base/error.h"
#include "base/wide_loops.h"

namespace onnxquant {
namespace {

std::vector<Extent> extents_of_channels(std::span<const float> values, std::size_t channels, std::size_t inner) {
  std::vector<Extent> extents(channels);
  if (values.empty()) return extents;
  if (inner == 1 && find_extent(values).non_finite == 0) {
    const auto width = static_cast<Eigen::Index>(channels);
    Eigen::ArrayXf lows = Eigen::ArrayXf::Map(values.data(), width);
    Eigen::ArrayXf highs = lows;
    for (std::size_t start = channels; start < values.size(); start += channels) {
      lows = lows.min(Eigen::ArrayXf::Map(&values[start], width));
      highs = highs.max(Eigen::ArrayXf::Map(&values[start], width));
    }
    for (Eigen::Index channel = 0; Extent& extent : extents) {
      extent = {lows[channel], highs[channel]};
      ++channel;
    }
    return extents;
  }
  for (std::size_t plane = 0; plane * inner < values.size(); ++plane)
    extents[plane % channels].merge(find_extent(values.subspan(plane * inner, inner)));
  return extents;
}

// Adds values whose channels are on the last axis.
ONNXQUANT_WIDE_LOOPS void add_rows(std::span<const float> values, Interval limits, ChannelStatistics& seen) {
  const std::size_t channels = seen.sums.size();
  std::vector<float> row(channels);
  for (std::size_t start = 0; start < values.size(); start += channels) {
    // Each loop writes few arrays, since the compiler vectorizes only those whose overlaps it can rule out.
    std::ranges::transform(values.subspan(start, channels), row.begin(),
                           [=](float value) { return std::min(std::max(value, limits.low), limits.high); });
    transform_pairs(row, seen.within_limits.begin(), seen.within_limits.begin(), [=](float value, std::size_t count) {
      return count + ((value > limits.low ? 1U : 0U) & (value < limits.high ? 1U : 0U));
    });
    for (std::size_t channel = 0; channel < channels; ++channel) {
      seen.lows[channel] = std::min(seen.lows[channel], row[channel]);
      seen.highs[channel] = std::max(seen.highs[channel], row[channel]);
      seen.sums[channel] += row[channel];
      seen.squares[channel] += static_cast<double>(row[channel]) * row[channel];
    }
  }
}

}  // namespace

std::size_t channel_stride(const Shape& shape, std::size_t channels, std::size_t trailing_axes) {
  const std::size_t inner = trailing_axes < shape.size() ? element_count(std::span(shape).last(trailing_axes)) : 0;
  const std::size_t size = element_count(shape);
  if (size > 0 && (inner == 0 || size / inner % channels != 0))
    fail("a tensor of the shape {} has no {} channels.", to_string(shape), channels);
  return inner;
}

ChannelStatistics ChannelStatistics::of(std::span<const float> values, const Shape& shape, ChannelAxis axis) {
  const std::size_t channels = axis.channels;
  const std::size_t inner = channel_stride(shape, channels, axis.trailing_axes);
  ChannelStatistics seen{.count = values.size() / channels,
                         .largest_size = values.size(),
                         .lows = std::vector<float>(channels),
                         .highs = std::vector<float>(channels),
                         .sums = std::vector<double>(channels),
                         .squares = std::vector<double>(channels),
                         .within_limits = std::vector<std::size_t>(channels)};
  if (inner == 1) add_rows(values, axis.limits, seen);
  for (std::size_t plane = 0; inner > 1 && plane * inner < values.size(); ++plane) {
    const Moments own = find_moments(values.subspan(plane * inner, inner), axis.limits.low, axis.limits.high);
    const std::size_t channel = plane % channels;
    seen.within_limits[channel] += own.within_limits;
    seen.lows[channel] = std::min(seen.lows[channel], own.low);
    seen.highs[channel] = std::max(seen.highs[channel], own.high);
    seen.sums[channel] += own.sum;
    seen.squares[channel] += own.squares;
  }
  return seen;
}

void ChannelStatistics::merge(const ChannelStatistics& other) {
  if (sums.empty()) {
    *this = other;
    return;
  }
  count += other.count;
  largest_size = std::max(largest_size, other.largest_size);
  for (std::size_t channel = 0; channel < other.sums.size(); ++channel) {
    lows[channel] = std::min(lows[channel], other.lows[channel]);
    highs[channel] = std::max(highs[channel], other.highs[channel]);
    sums[channel] += other.sums[channel];
    squares[channel] += other.squares[channel];
    within_limits[channel] += other.within_limits[channel];
  }
}

bool ChannelStatistics::is_usable() const {
  constexpr double largest = 1e30;
  return count > 0 && std::ranges::all_of(squares, [](double sum) { return sum < largest; });
}

Observer channel_observer(const std::map<std::string, ChannelAxis>& tensors, const Samples& samples, Survey& survey) {
  Observer observer;
  for (const auto& [name, axis] : tensors) survey[observer.tensors.emplace_back(name)];
  observer.see = [&survey, wanted = std::vector(tensors.begin(), tensors.end()), indices = samples.indices,
                  mutex = std::make_shared<std::mutex>()](std::size_t sample, std::size_t tensor,
                                                          std::span<const float> values, const Shape& shape) {
    if (!std::ranges::binary_search(indices, sample)) return;
    const auto& [name, axis] = wanted[tensor];
    const ChannelStatistics part = ChannelStatistics::of(values, shape, axis);
    const std::scoped_lock lock(*mutex);
    survey[name][sample].merge(part);
  };
  return observer;
}

Observer extent_observer(const std::map<std::string, ChannelAxis>& tensors, ChannelExtents& extents) {
  Observer observer;
  for (const auto& [name, axis] : tensors) extents[observer.tensors.emplace_back(name)].resize(axis.channels);
  observer.see = [&extents, wanted = std::vector(tensors.begin(), tensors.end()),
                  mutex = std::make_shared<std::mutex>()](std::size_t /*sample*/, std::size_t tensor,
                                                          std::span<const float> values, const Shape& shape) {
    const auto& [name, axis] = wanted[tensor];
    const std::vector<Extent> parts =
        extents_of_channels(values, axis.channels, channel_stride(shape, axis.channels, axis.trailing_axes));
    const std::scoped_lock lock(*mutex);
    for (std::size_t channel = 0; Extent& total : extents.at(name)) total.merge(parts[channel++]);
  };
  return observer;
}

Survey survey_channels(const Model& model, const std::map<std::string, ChannelAxis>& tensors, const Samples& samples,
                       const Executor& executor) {
  Survey survey;
  executor.observe(model, samples, "Measuring channels", std::array{channel_observer(tensors, samples, survey)});
  return survey;
}

ChannelStatistics merged(const std::map<std::size_t, ChannelStatistics>& samples) {
  ChannelStatistics total;
  for (const auto& [sample, seen] : samples) total.merge(seen);
  return total;
}

}  // namespace onnxquant
