#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace onnxquant {

/// Seeded random numbers. The standard fixes the engine's output but not that of its distributions, hence these.
class Random {
 public:
  /// Streams of one seed are independent, so that sample `stream` is the same in whatever order samples are drawn.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : engine_(seeded(seed, stream)) {}

  /// In [0, 1), and still below 1 as a float.
  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 40U), -24); }

  /// In [0, bound).
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static std::mt19937_64 seeded(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq words{seed, seed >> 32U, stream, stream >> 32U};
    return std::mt19937_64(words);
  }

  std::mt19937_64 engine_;
};

}  // namespace onnxquant
