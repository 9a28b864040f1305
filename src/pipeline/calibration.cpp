#include "pipeline/calibration.h"

#include <algorithm>
#include <array>

#include "graph/index.h"
#include "quant/plan_float16.h"
#include "statistics/statistics_file.h"
#include "support/atomic_write.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {

Calibration::Calibration(const Model& prepared, const std::string& source, const Options& options, Detail detail,
                         const Samples& samples, Log& log)
    : prepared_(&prepared),
      source_(&source),
      options_(&options),
      detail_(options.save_calibration.empty() ? detail : Detail::histogram),
      samples_(&samples),
      log_(&log),
      must_save_(!options.save_calibration.empty()) {
  if (!options.load_calibration.empty()) statistics_ = read_statistics(options.load_calibration, source);
}

const Statistics& Calibration::of(std::vector<std::string> tensors) {
  const bool loaded = !options_->load_calibration.empty();
  if (must_save_ && !loaded) std::ranges::move(float_activations(GraphIndex(*prepared_)), std::back_inserter(tensors));
  std::ranges::sort(tensors);
  tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
  std::erase_if(tensors, [&](const std::string& name) { return statistics_.tensors.contains(name); });

  if (!tensors.empty() && loaded) {
    reject(
        "--load-calibration: the statistics lack {}. They were saved with other preparation flags, or by a release "
        "that optimized the model differently. Use those flags, or calibrate again.",
        quoted_list(tensors, 3));
  }
  std::erase_if(riders_, [](const Watcher& rider) { return rider.tensors.empty(); });
  if (!tensors.empty() || !riders_.empty()) measure(tensors);
  if (std::exchange(must_save_, false)) {
    write_atomically(std::array{FileContent{.path = options_->save_calibration,
                                            .parts = {Buffer::own(statistics_text(statistics_, *source_))}}});
  }
  return statistics_;
}

void Calibration::measure(const std::vector<std::string>& tensors) {
  Statistics measured = calibrate(*prepared_, tensors, *samples_, detail_, runner(), std::exchange(riders_, {}));
  log_->step("Calibrated {} on {}", counted(tensors.size(), "tensor"), counted(measured.samples, "sample"));
  if (options_->load_calibration.empty()) statistics_.samples = measured.samples;
  statistics_.tensors.merge(measured.tensors);
}

}  // namespace onnxquant
