// The search compares, for each threshold, two distributions over equal bins of magnitude:
//   P, the values, with all beyond the threshold moved into the last bin, and
//   Q, the values within it, each level's mass spread evenly over those of its bins that P occupies,
// and takes the threshold with the least KL(P || Q). Zeros are left out, since every encoding holds them exactly.
//
// In a sparse histogram, or one with a spike, each level looks uneven, and the lowest threshold always wins. So the
// clipped share is limited, which keeps a small set of samples from being clipped wildly.

#include <algorithm>
#include <cmath>

#include "quant/ranges/range_methods.h"

namespace onnxquant {
namespace {

constexpr std::size_t bin_count = 2048;

// Resamples to equal bins from 0 to `top`, taking each source bin's values as evenly spread. Larger ones are dropped.
std::vector<double> equal_bins(std::span<const Histogram::Bin> bins, double top) {
  std::vector<double> counts(bin_count);
  for (const Histogram::Bin& bin : bins) {
    const double low = bin.low / top * bin_count;
    const double high = bin.high / top * bin_count;
    if (low > bin_count) break;
    if (high == low) counts[std::min(static_cast<std::size_t>(low), bin_count - 1)] += bin.count;
    for (auto at = static_cast<std::size_t>(low); high > low && at < bin_count && static_cast<double>(at) < high;
         ++at) {
      const double overlap = std::min(high, static_cast<double>(at + 1)) - std::max(low, static_cast<double>(at));
      counts[at] += bin.count * overlap / (high - low);
    }
  }
  return counts;
}

double x_log_x(double x) { return x > 0 ? x * std::log(x) : 0; }

// Computes KL(P || Q). Running sums make the cost of one threshold linear in its levels rather than in its bins.
class Divergence {
 public:
  Divergence(std::vector<double> counts, double total) : counts_(std::move(counts)), total_(total) {
    for (const double count : counts_) {
      mass_.push_back(mass_.back() + count);
      occupied_.push_back(occupied_.back() + (count > 0 ? 1 : 0));
      self_.push_back(self_.back() + x_log_x(count));
    }
  }

  [[nodiscard]] double keeping(std::size_t kept, std::size_t levels) const {
    const double clipped = std::max(total_ - mass_[kept], 0.0);
    double sum = self_[kept - 1] + x_log_x(counts_[kept - 1] + clipped);
    for (std::size_t level = 0; level < levels; ++level) {
      const std::size_t first = level * kept / levels;
      const std::size_t end = (level + 1) * kept / levels;
      const double added = end == kept ? clipped : 0;
      const double mass = mass_[end] - mass_[first];
      const double occupied = occupied_[end] - occupied_[first] + (added > 0 && counts_[end - 1] == 0 ? 1 : 0);
      if (mass <= 0 && added > 0) return std::numeric_limits<double>::infinity();
      if (mass > 0) sum -= (mass + added) * std::log(mass / occupied);
    }
    return (sum / total_) + std::log(mass_[kept] / total_);
  }

 private:
  std::vector<double> counts_;
  double total_;
  std::vector<double> mass_{0};
  std::vector<double> occupied_{0};
  std::vector<double> self_{0};
};

}  // namespace

double entropy_threshold(std::span<const Histogram::Bin> bins, std::size_t levels) {
  if (bins.empty()) return 0;
  const double largest = bins.back().high;
  double total = 0;
  for (const Histogram::Bin& bin : bins) total += bin.count;
  const double lowest = tail_threshold(bins, total / entropy_clips_one_in);
  // With more levels than bins, as with 16 bits, rounding loses nothing that clipping could win back.
  if (levels >= bin_count || lowest >= largest) return largest;

  // A far outlier must not squeeze all other values into a few bins.
  const double top = std::min(largest, 8 * lowest);
  const Divergence divergence(equal_bins(bins, top), total);
  double best = lowest;
  double least = std::numeric_limits<double>::infinity();
  const auto first = std::max(levels, static_cast<std::size_t>(std::ceil(lowest / top * bin_count)));
  for (std::size_t kept = first; kept <= bin_count; ++kept) {
    if (const double found = divergence.keeping(kept, levels); found <= least && std::isfinite(found)) {
      least = found;
      best = top * static_cast<double>(kept) / bin_count;
    }
  }
  return best;
}

}  // namespace onnxquant
