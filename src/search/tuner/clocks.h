#pragma once

#include "runtime/ort/providers.h"
#include "search/tuner/bench.h"

namespace onnxquant {

/// Times models against one float model.
class Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock() = default;

  /// Times each model. `effort` is 1 for a quick estimate, and higher for a final decision.
  virtual std::vector<Timing> time(std::span<const Model> models, double effort) = 0;

  /// Returns the float model's latency. It is valid once anything has been timed.
  [[nodiscard]] virtual double reference_ms() const = 0;

  /// Describes everything that the times depend on, except for the models.
  [[nodiscard]] virtual std::string hardware() const = 0;
};

/// Times with ONNX Runtime in this process. After a warm-up the models take turns, so a busy machine slows all alike.
std::unique_ptr<Clock> runtime_clock(const Model& reference, Feed feed, std::size_t threads,
                                     const ExecutionProvider& provider);

/// Times by running another program. In its command line `words`, `{}` stands for the model's file.
std::unique_ptr<Clock> command_clock(const Model& reference, std::vector<std::string> words, double timeout_seconds);

/// Reads the milliseconds from such a program's output: the median in trtexec's report, or a number on the last line.
std::optional<double> parse_latency(std::string_view output);

}  // namespace onnxquant
