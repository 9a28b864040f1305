#include "statistics/calibrate.h"

#include <mutex>

#include "runtime/session.h"
#include "support/error.h"

namespace onnxquant {

Statistics calibrate(const Model& model, const std::vector<std::string>& tensors, const Samples& samples,
                     const CalibrationOptions& options, Log& log) {
  constexpr std::uint64_t large_model_bytes = std::uint64_t{1} << 30U;
  struct Accumulator {
    std::mutex mutex;
    TensorStatistics seen;
  };
  std::vector<Accumulator> accumulators(tensors.size());
  const auto observe = [&](std::size_t tensor, std::span<const float> values) {
    const TensorStatistics part = TensorStatistics::of(values, options.detail);
    const std::scoped_lock lock(accumulators[tensor].mutex);
    accumulators[tensor].seen.merge(part);
  };

  // The runtime's own threads would change the last bits of its sums, so samples run side by side instead.
  const Session session = with_context("the float model", [&] {
    return Session(model,
                   {.threads = 1,
                    .provider = options.provider,
                    .observed = tensors,
                    .observer = observe,
                    .borrows_weights = options.provider == Provider::cpu && weight_bytes(model) > large_model_bytes});
  });
  for_each_sample(samples, options.threads, "Calibrating", log, [&](std::size_t, const Feed& feed) {
    with_context("the float model", [&] { std::ignore = session.run(feed); });
  });

  Statistics statistics{.samples = samples.indices.size()};
  for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    statistics.tensors[tensors[tensor]] = std::move(accumulators[tensor].seen);
  }
  return statistics;
}

}  // namespace onnxquant
