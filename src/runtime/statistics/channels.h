#pragma once

#include "model/ops/readers.h"
#include "runtime/executor.h"

namespace onnxquant {

/// Where a tensor has its channels.
struct ChannelAxis {
  std::size_t channels = 0;
  std::size_t trailing_axes = 0;
  Interval limits;  ///< Values beyond these count as lying on them.
};

/// How many neighbouring values belong to one channel. Fails where the shape has no such channels.
std::size_t channel_stride(const Shape& shape, std::size_t channels, std::size_t trailing_axes);

/// What was seen of each channel of a tensor.
struct ChannelStatistics {
  std::size_t count = 0;         ///< The values of one channel.
  std::size_t largest_size = 0;  ///< Of the whole tensor, in one sample.
  std::vector<float> lows;       ///< These two include zero.
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
  std::vector<std::size_t> within_limits;

  static ChannelStatistics of(std::span<const float> values, const Shape& shape, ChannelAxis axis);
  void merge(const ChannelStatistics& other);

  /// Whether it has values, and all are finite.
  [[nodiscard]] bool is_usable() const;
};

/// For each tensor, the statistics of each sample by its index.
using Survey = std::map<std::string, std::map<std::size_t, ChannelStatistics>>;

/// It grows with the samples, so give it some dozens.
Survey survey_channels(const Model& model, const std::map<std::string, ChannelAxis>& tensors, const Samples& samples,
                       const Executor& executor);

/// Over all samples, in their order.
ChannelStatistics merged(const std::map<std::size_t, ChannelStatistics>& samples);

}  // namespace onnxquant
