#pragma once

#include "search/tuner/bench.h"

namespace onnxquant {

/// Times models against one float model.
class Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock() = default;

  /// `effort` is 1 for a quick look, and more for a decision.
  virtual std::vector<Timing> time(std::span<const Model> models, double effort) = 0;

  /// The float model's time, once anything was timed.
  [[nodiscard]] virtual double reference_ms() const = 0;

  /// Names all that the times depend on, but the models.
  [[nodiscard]] virtual std::string hardware() const = 0;
};

/// ONNX Runtime in this process. After a warm-up, the models take turns, so that a busy machine slows all alike.
std::unique_ptr<Clock> runtime_clock(const Model& reference, Feed feed, std::size_t threads);

/// Another program, in whose `words` a `{}` stands for the model's file.
std::unique_ptr<Clock> command_clock(const Model& reference, std::vector<std::string> words, double timeout_seconds);

/// The milliseconds in what such a program wrote: the median of trtexec's report, or a last line that is a number.
std::optional<double> parse_latency(std::string_view output);

}  // namespace onnxquant
