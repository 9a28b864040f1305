#pragma once

#include <limits>

#include "tuning/schemes.h"

namespace onnxquant {

/// Against the float model.
struct Timing {
  double ratio = 1;
  double noise = 0;  ///< How far a repeat may be off.
};

struct Quality {
  double sqnr_db = 0;
  /// These two allow for the chance that other samples are harder.
  double safe_db = 0;
  double safe_drop = 0;  ///< Of top-1, in points; 0 without labels.
  double drop = 0;
};

/// The least that a result must reach: one of the two.
struct Bar {
  std::optional<double> min_sqnr;
  std::optional<double> max_drop;

  /// Grows in step with the noise, and is 1 on the bar.
  [[nodiscard]] double load(const Quality& quality) const;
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
  Bench(Bench&&) = delete;
  Bench& operator=(const Bench&) = delete;
  Bench& operator=(Bench&&) = delete;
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
