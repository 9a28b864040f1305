#pragma once

#include "onnxquant/options.h"
#include "quant/formats/format.h"
#include "runtime/statistics/statistics.h"

// These pure functions choose the range of an activation's quantizer. The statistics must hold a finite value.
namespace onnxquant {

struct RangeMethod {
  Method method = Method::minmax;
  double percentile = 99.999;
  /// The factor by which `minmax` widens the range of a 16-bit activation. Such values have bits to spare, and nearly
  /// all their error comes from new inputs that exceed the samples' range.
  float wide_headroom = 1;

  [[nodiscard]] Detail needs() const { return method == Method::minmax ? Detail::extent : Detail::histogram; }
};

Range choose_range(const TensorStatistics& seen, const Format& format, const RangeMethod& method);

/// Returns the smallest bin edge that no more than `allowed` of the values in `bins` exceed.
double tail_threshold(std::span<const Histogram::Bin> bins, double allowed);

/// Returns the magnitude at which clipping, and then rounding to `levels` steps, changes the distribution least in
/// Kullback-Leibler divergence. At most one value in `entropy_clips_one_in` is clipped.
double entropy_threshold(std::span<const Histogram::Bin> bins, std::size_t levels);
inline constexpr double entropy_clips_one_in = 10000;

/// Returns the range with the least expected squared error from clipping and rounding together.
Range mse_range(const TensorStatistics& seen, const Format& format);

}  // namespace onnxquant
