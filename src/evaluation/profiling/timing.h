#pragma once

#include "onnxquant/result.h"
#include "runtime/ort/session.h"

// The one timer. The check, the tuner and the check of a whole answer all time with it.

namespace onnxquant {

/// Returns the time that one call of `work`, or one run of a session, takes.
double milliseconds(const std::function<void()>& work);
double milliseconds(const Session& session, const Feed& feed);

double median(std::vector<double> values);

/// A model's latency as a ratio to that of the float model.
struct Timing {
  double ratio = 1;
  double noise = 0;  ///< How far a repeated measurement of `ratio` may be off.
};
inline constexpr double least_timing_noise = 0.005;

/// Does its work for a round, and returns the milliseconds that it took.
using Contestant = std::function<double(std::size_t round)>;

/// Runs a session on a feed. Both must outlive it.
Contestant running(const Session& session, const Feed& feed);

struct Effort {
  std::size_t fewest_rounds = 3;
  std::size_t most_rounds = 200;
  double budget_ms = 150;  ///< It bounds the rounds beyond the fewest.
};

struct Race {
  double reference_ms = 0;
  std::vector<Timing> others;

  /// Returns the times of the reference and of the first other contestant.
  [[nodiscard]] BeforeAfter<double> before_and_after() const {
    return {reference_ms, reference_ms * others.at(0).ratio};
  }
};

/// Times the others against the first contestant. They take turns, so that a busy machine slows all alike, and each
/// figure is the median of the rounds.
Race race(const std::vector<Contestant>& contestants, Effort effort = {});

}  // namespace onnxquant
