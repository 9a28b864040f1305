#pragma once

#include "base/wide_loops.h"
#include "model/ops/readers.h"
#include "runtime/executor.h"
#include "runtime/statistics/kernels.h"

namespace onnxquant {

/// Locates the channel axis of a tensor by its length and by the number of axes that follow it.
struct ChannelAxis {
  std::size_t channels = 0;
  std::size_t trailing_axes = 0;
  Interval limits;  ///< Values are clamped to this interval before they are counted.
};

/// Returns how many consecutive values belong to one channel. Fails if `shape` cannot have that many channels.
std::size_t channel_stride(const Shape& shape, std::size_t channels, std::size_t trailing_axes);

/// Combines each value with the operand of its channel. `results` may be the values themselves.
template <typename Operation>
void combine_with_channels(std::span<const float> values, const Shape& shape, std::span<const float> operands,
                           std::size_t trailing_axes, std::span<float> results, Operation operation) {
  const std::size_t inner = channel_stride(shape, operands.size(), trailing_axes);
  for (std::size_t start = 0; inner == 1 && start < values.size(); start += operands.size())
    transform_pairs(operands, &values[start], &results[start], operation);
  for (std::size_t plane = 0; inner > 1 && plane * inner < values.size(); ++plane) {
    std::ranges::transform(
        values.subspan(plane * inner, inner), &results[plane * inner],
        [&, operand = operands[plane % operands.size()]](float value) { return operation(operand, value); });
  }
}

/// The statistics of each channel of one tensor.
struct ChannelStatistics {
  std::size_t count = 0;         ///< The number of values seen in each channel.
  std::size_t largest_size = 0;  ///< The largest number of elements that the whole tensor had in one sample.
  std::vector<float> lows;       ///< `lows` and `highs` are widened to include zero.
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
  std::vector<std::size_t> within_limits;

  static ChannelStatistics of(std::span<const float> values, const Shape& shape, ChannelAxis axis);
  void merge(const ChannelStatistics& other);

  /// Whether any values were seen, and all were finite.
  [[nodiscard]] bool is_usable() const;
};

/// Maps a tensor's name, and then a sample's index, to the channel statistics of that sample.
using Survey = std::map<std::string, std::map<std::size_t, ChannelStatistics>>;

/// Returns an observer that adds the channels of `tensors` on `samples` to `survey`, which must outlive it.
Observer channel_observer(const std::map<std::string, ChannelAxis>& tensors, const Samples& samples, Survey& survey);

/// The extent of each channel of some tensors, over any number of samples.
using ChannelExtents = std::map<std::string, std::vector<Extent>>;

/// Returns an observer that widens `extents`, which must outlive it, by all that it sees of `tensors`.
Observer extent_observer(const std::map<std::string, ChannelAxis>& tensors, ChannelExtents& extents);

/// Measures the channels of `tensors`. The result grows with the number of samples, so pass only a few dozen.
Survey survey_channels(const Model& model, const std::map<std::string, ChannelAxis>& tensors, const Samples& samples,
                       const Executor& executor);

/// Merges the statistics of all samples, in the order of their indices.
ChannelStatistics merged(const std::map<std::size_t, ChannelStatistics>& samples);

}  // namespace onnxquant
