#pragma once

#include <limits>

#include "evaluation/quality.h"
#include "search/tuner/schemes.h"

namespace onnxquant {

/// Against the float model.
struct Timing {
  double ratio = 1;
  double noise = 0;  ///< How far a repeat may be off.
};

struct Measurement {
  Quality quality;
  std::optional<Timing> timing;
  std::uint64_t size_bytes = 0;
  bool failed = false;  ///< The runtime refused the model.
};

/// What the search may ask of the world. Tests put a formula in its place.
class Bench {
 public:
  Bench() = default;
  Bench(const Bench&) = delete;

  Bench& operator=(const Bench&) = delete;

  virtual ~Bench() = default;

  /// On the samples of the search.
  virtual Measurement measure(const Assignment& assignment, bool timed) = 0;
  /// On samples that nothing else has seen.
  virtual Quality confirm(const Assignment& assignment) = 0;
  /// Times them in turns, and for longer.
  virtual std::vector<Timing> race(std::span<const Assignment> finalists) = 0;
  /// The share of the time limit that is gone; 0 without one.
  virtual double time_spent() = 0;
};

}  // namespace onnxquant
