#pragma once

#include <chrono>
#include <optional>

namespace onnxquant {

/// The moment at which a search must end. By default there is none, and no clock is read.
class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(double seconds_from_now) : end_(Clock::now() + Seconds(seconds_from_now)) {}

  [[nodiscard]] bool has_passed() const { return end_ && Clock::now() >= *end_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  std::optional<std::chrono::time_point<Clock, Seconds>> end_;
};

}  // namespace onnxquant
