#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "datasets/dataset.h"
#include "support/log.h"

namespace onnxquant {

/// Some samples of a data set.
struct Samples {
  std::shared_ptr<Dataset> dataset;
  std::vector<std::size_t> indices;  ///< Rising.
};

struct SampleSplit {
  Samples chosen;
  Samples spare;  ///< None of them is among `chosen`.
};

/// Draws up to `count` samples from all of the data, and up to `spare_count` of those that are left.
SampleSplit draw_samples(const std::shared_ptr<Dataset>& dataset, std::size_t count, std::size_t spare_count,
                         std::uint64_t seed);

/// Calls `visit(position, feed)` for each sample, on up to `threads` threads, with only that many samples in memory.
/// Errors name the sample.
void for_each_sample(const Samples& samples, std::size_t threads, std::string_view stage, Log& log,
                     const std::function<void(std::size_t, const Feed&)>& visit);

}  // namespace onnxquant
