#pragma once

#include "evaluation/profiling/timing.h"
#include "evaluation/quality.h"
#include "search/tuner/schemes.h"

namespace onnxquant {

struct Measurement {
  Quality quality;
  std::optional<Timing> timing;
  std::uint64_t size_bytes = 0;
  bool failed = false;  ///< Whether the runtime refused the model.
};

/// The interface through which the search measures candidates. Tests implement it with a formula.
class Bench {
 public:
  Bench() = default;
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  virtual ~Bench() = default;

  /// Measures a candidate's accuracy on the search's samples, and its latency if `timed` is set.
  virtual Measurement measure(const Assignment& assignment, bool timed) = 0;
  /// Measures a candidate's accuracy on held-out samples, which nothing else has seen.
  virtual Quality confirm(const Assignment& assignment) = 0;
  /// Times the finalists in turns, and for longer than `measure` does.
  virtual std::vector<Timing> race(std::span<const Assignment> finalists) = 0;
  /// Returns the fraction of the time limit that has passed, or 0 if there is no limit.
  virtual double time_spent() = 0;
};

}  // namespace onnxquant
