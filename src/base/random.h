#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace onnxquant {

/// Seeded random numbers. The C++ standard fixes the output of engines but not of distributions, so these are our own.
class Random {
 public:
  /// The streams of one seed are independent. With a stream for each sample, the order of drawing does not matter.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : engine_(seeded(seed, stream)) {}

  /// Returns a number in [0, 1) that stays below 1 when it is converted to float.
  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 40U), -24); }

  /// Returns an integer in [0, bound).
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
