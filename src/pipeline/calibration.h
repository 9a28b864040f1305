#pragma once

#include <string>
#include <vector>

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/options.h"
#include "statistics/calibrate.h"
#include "support/log.h"

namespace onnxquant {

/// The statistics of a run: from --load-calibration, or measured when they are first asked for.
/// All arguments must outlive it.
class Calibration {
 public:
  /// `source` is the fingerprint of the model that `prepared` was made from.
  Calibration(const Model& prepared, const std::string& source, const Options& options, Detail detail,
              const Samples& samples, Log& log);

  /// Statistics that cover `tensors`. With --save-calibration, the first call measures every float tensor, and writes
  /// the file at once, so that a later failure does not lose the work.
  const Statistics& of(std::vector<std::string> tensors);

  /// Lets `rider` see the samples during the next call of `of`, which then runs the model in any case.
  void take_along(Watcher rider) { riders_.push_back(std::move(rider)); }

  /// Behind the statistics, which may have been loaded.
  [[nodiscard]] std::size_t sample_count() const { return statistics_.samples; }
  [[nodiscard]] const Samples& samples() const { return *samples_; }
  [[nodiscard]] Detail detail() const { return detail_; }
  [[nodiscard]] Runner runner() const {
    return {.threads = *options_->threads, .provider = options_->provider, .log = log_};
  }

 private:
  void measure(const std::vector<std::string>& tensors);

  const Model* prepared_;
  const std::string* source_;
  const Options* options_;
  Detail detail_;
  const Samples* samples_;
  Log* log_;
  Statistics statistics_;
  std::vector<Watcher> riders_;
  bool must_save_;
};

}  // namespace onnxquant
