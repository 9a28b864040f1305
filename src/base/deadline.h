#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace onnxquant {

/// The time that a search may take, counted from the construction. Without a limit, no clock is read.
class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(std::optional<double> seconds) : seconds_(seconds) {
    if (seconds) start_ = Clock::now();
  }

  [[nodiscard]] std::optional<double> seconds() const { return seconds_; }
  /// Returns the share of the time that is spent, which is 0 without a limit.
  [[nodiscard]] double share_spent() const { return seconds_ ? spent() / std::max(*seconds_, shortest) : 0; }
  [[nodiscard]] bool has_passed() const { return seconds_ && spent() >= *seconds_; }

  /// Returns a deadline from now, for the first of `parts` searches that share the remaining time.
  [[nodiscard]] Deadline first_of(std::size_t parts) const {
    return seconds_ ? Deadline((*seconds_ - spent()) / static_cast<double>(parts)) : Deadline();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double shortest = 1e-9;

  [[nodiscard]] double spent() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  std::optional<double> seconds_;
  Clock::time_point start_;
};

}  // namespace onnxquant
