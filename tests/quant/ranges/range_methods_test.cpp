#include "quant/ranges/range_methods.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/random.h"
#include "helpers/matchers.h"

namespace onnxquant {
namespace {

using Distribution = std::function<double(Random&)>;

double normal(Random& random) { return random.normal(); }
double exponential(Random& random) { return -std::log(1 - random.uniform()); }
double laplace(Random& random) { return random.below(2) == 0 ? exponential(random) : -exponential(random); }
double heavy_tailed(Random& random) { return std::exp(random.normal()); }

std::vector<float> draw(const Distribution& distribution, std::size_t count, std::uint64_t seed = 0) {
  Random random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(distribution(random));
  return values;
}

Range range_of(const std::vector<float>& values, Method method, bool symmetric = false, double percentile = 99.999) {
  return choose_range(TensorStatistics::of(values, Detail::histogram), make_format(ElementType::uint8, symmetric),
                      {method, percentile});
}

double squared_error(const std::vector<float>& values, Range range) {
  const auto [scale, zero_point] = encode_range(range, make_format(ElementType::uint8, false));
  double sum = 0;
  for (const float value : values) {
    const double level = std::clamp<double>(std::nearbyint(value / scale) + static_cast<float>(zero_point), 0, 255);
    sum += std::pow(((level - zero_point) * scale) - value, 2);
  }
  return sum;
}

// The textbook search, which shares nothing with the library's: raw values in equal bins, and both distributions
// written out for each threshold.
class TextbookEntropy {
 public:
  TextbookEntropy(const std::vector<float>& values, std::size_t levels) : levels_(levels) {
    for (const float value : values) top_ = std::max<double>(top_, std::abs(value));
    for (const float value : values)
      ++counts_[std::min<std::size_t>(static_cast<std::size_t>(std::abs(value) / top_ * 2048), 2047)];
  }

  [[nodiscard]] double divergence(double threshold) const {
    const auto kept = static_cast<std::size_t>(std::lround(threshold / top_ * 2048));
    std::vector<double> p(counts_.begin(), counts_.begin() + static_cast<std::ptrdiff_t>(kept));
    for (std::size_t at = kept; at < counts_.size(); ++at) p.back() += counts_[at];
    std::vector<double> q(kept);
    for (std::size_t level = 0; level < levels_; ++level) {
      double mass = 0;
      double occupied = 0;
      for (std::size_t at = level * kept / levels_; at < (level + 1) * kept / levels_; ++at) {
        mass += counts_[at];
        occupied += p[at] > 0 ? 1 : 0;
      }
      for (std::size_t at = level * kept / levels_; at < (level + 1) * kept / levels_; ++at)
        q[at] = p[at] > 0 ? mass / occupied : 0;
    }
    const double p_sum = std::reduce(p.begin(), p.end());
    const double q_sum = std::reduce(q.begin(), q.end());
    double sum = 0;
    for (std::size_t at = 0; at < kept; ++at)
      sum += p[at] > 0 ? p[at] / p_sum * std::log(p[at] / p_sum / (q[at] / q_sum)) : 0;
    return sum;
  }

  [[nodiscard]] double best_threshold(double lowest) const {
    double best = top_;
    double least = divergence(best);
    for (auto kept = std::max(levels_, static_cast<std::size_t>(std::ceil(lowest / top_ * 2048))); kept < 2048;
         ++kept) {
      const double threshold = top_ * static_cast<double>(kept) / 2048;
      if (const double found = divergence(threshold); found < least) {
        least = found;
        best = threshold;
      }
    }
    return best;
  }

 private:
  std::size_t levels_;
  double top_ = 0;
  std::vector<double> counts_ = std::vector<double>(2048);
};

double magnitude_exceeded_by(std::vector<float> values, std::size_t count) {
  for (float& value : values) value = std::abs(value);
  std::ranges::nth_element(values, values.end() - static_cast<std::ptrdiff_t>(count) - 1);
  return values[values.size() - count - 1];
}

TEST(Entropy, FindsTheThresholdOfAnIndependentSearch) {
  for (const auto& [distribution, levels] :
       {std::pair<Distribution, std::size_t>{normal, 128}, {laplace, 128}, {exponential, 256}, {heavy_tailed, 256}}) {
    const std::vector<float> values = draw(distribution, 2'000'000);
    const TextbookEntropy textbook(values, levels);
    const double expected = textbook.best_threshold(magnitude_exceeded_by(values, 200));
    const Range range = range_of(values, Method::entropy);
    const double found = std::max(-range.low, range.high);
    // The divergence is flat around its least value, so the thresholds agree less closely than what they achieve.
    EXPECT_NEAR(found, expected, 0.1 * expected);
    EXPECT_LT(textbook.divergence(found), 1.15 * textbook.divergence(expected));
  }
}

TEST(Entropy, DoesNotClipFewSamplesWildly) {
  for (const std::size_t count : {1U, 10U, 300U, 5000U}) {
    const std::vector<float> values = draw(heavy_tailed, count, count);
    EXPECT_EQ(range_of(values, Method::entropy), range_of(values, Method::minmax)) << count;
  }
}

TEST(Entropy, IsNotPulledDownByASpike) {
  std::vector<float> values = draw(exponential, 100'000);
  values.resize(1'000'000, 0.25F);
  EXPECT_GT(range_of(values, Method::entropy).high, 6);
}

TEST(Percentile, IsWithinOneBinOfTheSortedValues) {
  const std::vector<float> values = draw(laplace, 100'000);
  for (const auto& [percentile, clipped] : {std::pair{99.0, 1000U}, {99.9, 100U}, {99.999, 1U}, {100.0, 0U}}) {
    const double exact = magnitude_exceeded_by(values, clipped);
    const Range range = range_of(values, Method::percentile, false, percentile);
    EXPECT_NEAR(std::max(-range.low, range.high), 1.004 * exact, 0.0041 * exact) << percentile;
  }
}

TEST(Mse, ErrsNoMoreThanAnyRangeOnAGrid) {
  for (const Distribution& distribution : {Distribution(normal), Distribution(laplace), Distribution(heavy_tailed)}) {
    const std::vector<float> values = draw(distribution, 100'000);
    const Range full = range_of(values, Method::minmax);
    const double found = squared_error(values, range_of(values, Method::mse));
    for (int below = 6; below <= 10; ++below) {
      for (int above = 6; above <= 10; ++above) {
        EXPECT_LT(found, 1.01 * squared_error(values, {full.low * static_cast<float>(below) / 10,
                                                       full.high * static_cast<float>(above) / 10}));
      }
    }
  }
}

TEST(RangeMethods, KeepConstantAndZeroTensorsWhole) {
  for (const Method method : {Method::entropy, Method::percentile, Method::mse}) {
    EXPECT_NEAR(range_of(std::vector<float>(50'000, 3), method).high, 3, 0.01);
    EXPECT_EQ(range_of(std::vector<float>(50'000, 0), method, true), Range{});
  }
}

}  // namespace
}  // namespace onnxquant
