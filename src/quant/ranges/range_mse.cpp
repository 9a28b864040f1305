// A clipped value's error is its distance to the limit. Any other has a mean squared error of step^2 / 12, or its own
// square if it rounds to zero. The two limits are searched in turn, since the step depends on both.

#include <algorithm>
#include <cmath>

#include "quant/ranges/range_methods.h"

namespace onnxquant {
namespace {

// The values of one sign, with running sums of their 0th, 1st and 2nd powers.
class Tail {
 public:
  Tail(const Histogram& histogram, Histogram::Side side, double largest) {
    for (const Histogram::Bin& bin : histogram.magnitudes(side, largest)) {
      const double centre = (bin.low + bin.high) / 2;
      const auto [count, sum, squares] = sums_.back();
      centres_.push_back(centre);
      sums_.push_back({count + bin.count, sum + (bin.count * centre), squares + (bin.count * centre * centre)});
    }
  }

  [[nodiscard]] double error(double limit, double step) const {
    const double noise = step * step / 12;
    const auto& small = below(std::min(std::sqrt(noise), limit));
    const auto& kept = below(limit);
    const auto& all = sums_.back();
    const double clipping =
        (all[2] - kept[2]) - (2 * limit * (all[1] - kept[1])) + (limit * limit * (all[0] - kept[0]));
    return small[2] + (noise * (all[0] - small[0])) + std::max(clipping, 0.0);
  }

 private:
  using Sums = std::array<double, 3>;

  [[nodiscard]] const Sums& below(double value) const {
    return sums_[static_cast<std::size_t>(std::ranges::upper_bound(centres_, value) - centres_.begin())];
  }

  std::vector<double> centres_;
  std::vector<Sums> sums_{Sums{}};
};

// Returns the limit with the least error, among those from `largest` down to a 256th of it.
template <typename ErrorAt>
double best_limit(double largest, const ErrorAt& error_at) {
  constexpr int steps_per_halving = 64;
  double best = largest;
  double least = error_at(largest);
  for (int step = 1; step <= 8 * steps_per_halving; ++step) {
    const double limit = largest * std::exp2(-static_cast<double>(step) / steps_per_halving);
    if (const double error = error_at(limit); error < least) {
      least = error;
      best = limit;
    }
  }
  return best;
}

}  // namespace

Range mse_range(const TensorStatistics& seen, const Format& format) {
  const double deepest = std::max(-seen.extent.low, 0.0F);
  const double highest = std::max(seen.extent.high, 0.0F);
  const Tail negative(seen.histogram, Histogram::Side::negative, deepest);
  const Tail positive(seen.histogram, Histogram::Side::positive, highest);
  const auto error = [&](double below, double above) {
    const double step = (below + above) / (format.high - format.low);
    return negative.error(below, step) + positive.error(above, step);
  };

  double below = deepest;
  double above = highest;
  if (format.symmetric) {
    below = above = best_limit(std::max(deepest, highest), [&](double limit) { return error(limit, limit); });
  }
  for (int round = 0; !format.symmetric && round < 2; ++round) {
    above = best_limit(highest, [&](double limit) { return error(below, limit); });
    below = best_limit(deepest, [&](double limit) { return error(limit, above); });
  }
  return {.low = static_cast<float>(-std::min(below, deepest)), .high = static_cast<float>(std::min(above, highest))};
}

}  // namespace onnxquant
