#include <algorithm>
#include <numeric>

#include "data/images/image.h"

namespace onnxquant {
namespace {

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double radius_of(Filter filter) {
  if (filter == Filter::lanczos) return 3;
  if (filter == Filter::bicubic) return 2;
  return filter == Filter::bilinear ? 1 : 0.5;
}

double weight_at(Filter filter, double offset) {
  const double x = std::abs(offset);
  if (filter == Filter::box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::bilinear) return 1 - x;
  if (filter == Filter::lanczos) return sinc(x) * sinc(x / 3);
  // Keys' cubic with a = -1/2.
  return x < 1 ? (((1.5 * x) - 2.5) * x * x) + 1 : (((((-0.5 * x) + 2.5) * x) - 4) * x) + 2;
}

// Weights are fixed-point numbers. With 22 bits of fraction, a sum of bytes fits 32 bits, and rounds as Pillow's does.
constexpr int fraction_bits = 22;
constexpr std::int32_t one = 1 << fraction_bits;

// The weights of the source pixels that make up one output pixel, starting with the source pixel `first`.
struct Taps {
  std::size_t first = 0;
  std::vector<std::int32_t> weights;
};

std::vector<Taps> taps_of(std::size_t from, std::size_t to, Filter filter) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double stretch = std::max(step, 1.0);
  const double reach = radius_of(filter) * stretch;
  std::vector<Taps> all(to);
  // Pillow adds up the steps for the nearest pixel, and the rounding of that sum decides between two that are as near.
  double walked = step / 2;
  for (std::size_t at = 0; at < to; ++at, walked += step) {
    const double centre = (static_cast<double>(at) + 0.5) * step;
    auto& [first, weights] = all[at];
    if (filter == Filter::nearest) {
      all[at] = {.first = std::min(static_cast<std::size_t>(walked), from - 1), .weights = {one}};
      continue;
    }
    first = static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0));
    const std::size_t end = std::min(static_cast<std::size_t>(std::floor(centre + reach + 0.5)), from);
    std::vector<double> exact;
    for (std::size_t source = first; source < end; ++source) {
      exact.push_back(weight_at(filter, (static_cast<double>(source) + 0.5 - centre) / stretch));
    }
    const double sum = std::accumulate(exact.begin(), exact.end(), 0.0);
    for (const double weight : exact) weights.push_back(static_cast<std::int32_t>(std::lround(weight / sum * one)));
  }
  return all;
}

std::uint8_t to_byte(std::int32_t sum) {
  return static_cast<std::uint8_t>(std::clamp((sum + (one / 2)) >> fraction_bits, 0, 255));
}

template <std::size_t Channels>
Image with_width(const Image& image, std::size_t width, Filter filter) {
  Image result({image.size().height, width}, Channels);
  const std::vector<Taps> taps = taps_of(image.size().width, width, filter);
  for (std::size_t y = 0; y < image.size().height; ++y) {
    const auto levels = image.row(y);
    auto written = result.row(y).begin();
    for (const auto& [first, weights] : taps) {
      std::array<std::int32_t, Channels> sums{};
      for (std::size_t at = first * Channels; const std::int32_t weight : weights) {
        for (std::int32_t& sum : sums) sum += weight * levels[at++];
      }
      written = std::ranges::transform(sums, written, to_byte).out;
    }
  }
  return result;
}

Image with_height(const Image& image, std::size_t height, Filter filter) {
  Image result({height, image.size().width}, image.channels());
  std::vector<std::int32_t> sums(image.row(0).size());
  for (std::size_t y = 0; const auto& [first, weights] : taps_of(image.size().height, height, filter)) {
    std::ranges::fill(sums, 0);
    for (std::size_t source = first; const std::int32_t weight : weights) {
      std::ranges::transform(image.row(source++), sums, sums.begin(),
                             [weight](std::uint8_t level, std::int32_t sum) { return sum + (weight * level); });
    }
    std::ranges::transform(sums, result.row(y++).begin(), [](std::int32_t sum) { return to_byte(sum); });
  }
  return result;
}

}  // namespace

Image resample(Image image, Size size, Filter filter) {
  if (size.width != image.size().width)
    image = image.channels() == 3 ? with_width<3>(image, size.width, filter) : with_width<1>(image, size.width, filter);
  if (size.height != image.size().height) image = with_height(image, size.height, filter);
  return image;
}

}  // namespace onnxquant
