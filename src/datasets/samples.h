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

struct Draw {
  std::size_t count = 0;
  std::size_t spare_count = 0;
  std::uint64_t seed = 0;
  std::size_t threads = 1;
};

/// Draws up to `count` samples from all of the data, and up to `spare_count` of those that are left. One with a defect
/// gets a warning, and another takes its place. Fails where none is usable.
SampleSplit draw_samples(const std::shared_ptr<Dataset>& dataset, const Draw& draw, Log& log);

/// Up to `count` of the samples, from all over them.
Samples evenly_spaced(const Samples& samples, std::size_t count);

/// Calls `visit(position, feed)` for each sample, on up to `threads` threads, with only that many samples in memory.
/// Errors name the sample.
void for_each_sample(const Samples& samples, std::size_t threads, std::string_view stage, Log& log,
                     const std::function<void(std::size_t, const Feed&)>& visit);

/// The same for sums that must not depend on `threads`: what `measure` returns is called in the samples' order, and
/// by one thread at a time.
void fold_samples(const Samples& samples, std::size_t threads, std::string_view stage, Log& log,
                  const std::function<std::function<void()>(std::size_t, const Feed&)>& measure);

}  // namespace onnxquant
