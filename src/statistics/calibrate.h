#pragma once

#include <mutex>

#include "statistics/statistics.h"
#include "statistics/watch.h"

namespace onnxquant {

/// Gathers the statistics of tensors. The result does not depend on the order of the samples.
class StatisticsCollector {
 public:
  /// Multiplies each channel of a tensor before it is counted, and then goes by another name.
  struct Scaled {
    std::string tensor;
    std::vector<float> factors;
    std::size_t trailing_axes = 0;
  };

  StatisticsCollector(const std::map<std::string, Scaled>& tensors, Detail detail);

  /// The collector must outlive it.
  Watcher watcher();

  std::map<std::string, TensorStatistics> take();

 private:
  struct Entry {
    std::string name;
    Scaled source;
    std::mutex mutex;
    TensorStatistics seen;
  };

  std::vector<Entry> entries_;
  Detail detail_;
};

/// One run over the samples, which also serves `riders`.
Statistics calibrate(const Model& model, const std::vector<std::string>& tensors, const Samples& samples, Detail detail,
                     const Runner& runner, std::vector<Watcher> riders = {});

}  // namespace onnxquant
