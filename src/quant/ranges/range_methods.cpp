#include "quant/ranges/range_methods.h"

#include <algorithm>
#include <ranges>

namespace onnxquant {

double tail_threshold(std::span<const Histogram::Bin> bins, double allowed) {
  for (const Histogram::Bin& bin : bins | std::views::reverse) {
    allowed -= bin.count;
    if (allowed < 0) return bin.high;
  }
  // All nonzero values are rare enough to be clipped. But they are all the information that there is, so none is.
  return bins.empty() ? 0 : bins.back().high;
}

Range choose_range(const TensorStatistics& seen, const Format& format, const RangeMethod& method) {
  const Range full{.low = seen.extent.low, .high = seen.extent.high};
  // Float8's steps shrink with its values, so the MSE and entropy searches would gain nothing by clipping.
  if (method.method == Method::minmax || (is_floating(format.type) && method.method != Method::percentile)) return full;
  if (method.method == Method::mse) return mse_range(seen, format);

  const auto bins = seen.histogram.magnitudes(Histogram::Side::both, std::max(-full.low, full.high));
  double threshold = 0;
  if (method.method == Method::percentile) {
    // The small addition keeps floating-point rounding from making 1000 * 0.1% slightly less than 1.
    threshold = tail_threshold(bins, (static_cast<double>(seen.count) * (100 - method.percentile) / 100) + 1e-6);
  } else {
    const bool one_sided = !format.symmetric && (full.low >= 0 || full.high <= 0);
    const std::size_t levels = static_cast<std::size_t>(format.high - format.low) + 1;
    threshold = entropy_threshold(bins, one_sided ? levels : (levels + 1) / 2);
  }
  const auto limit = static_cast<float>(threshold);
  return {.low = std::clamp(full.low, -limit, limit), .high = std::clamp(full.high, -limit, limit)};
}

}  // namespace onnxquant
