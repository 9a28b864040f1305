#pragma once

#include <string>

#include "runtime/statistics/histogram.h"
#include "runtime/statistics/kernels.h"

namespace onnxquant {

enum class Detail { extent, histogram };

/// The statistics of one tensor. Merging is exact, so they do not depend on how the samples are ordered or split.
struct TensorStatistics {
  std::uint64_t count = 0;  ///< The number of values, including those that are not finite.
  Extent extent;
  Histogram histogram;  ///< It stays empty with `Detail::extent`.

  static TensorStatistics of(std::span<const float> values, Detail detail) {
    TensorStatistics seen{.count = values.size(), .extent = find_extent(values)};
    if (detail == Detail::histogram) seen.histogram.add(values);
    return seen;
  }

  void merge(const TensorStatistics& other) {
    count += other.count;
    extent.merge(other.extent);
    histogram.merge(other.histogram);
  }

  bool operator==(const TensorStatistics&) const = default;
};

struct Statistics {
  std::uint64_t samples = 0;
  std::map<std::string, TensorStatistics> tensors;

  /// Adds the statistics of other samples. A tensor that only one side has is dropped, since it would stand for
  /// fewer samples than the rest.
  void merge(const Statistics& other) {
    if (other.samples == 0) return;
    if (samples == 0) {
      *this = other;
      return;
    }
    samples += other.samples;
    std::erase_if(tensors, [&](const auto& entry) { return !other.tensors.contains(entry.first); });
    for (auto& [name, seen] : tensors) seen.merge(other.tensors.at(name));
  }

  bool operator==(const Statistics&) const = default;
};

}  // namespace onnxquant
