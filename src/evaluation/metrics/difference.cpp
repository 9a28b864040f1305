#include "evaluation/metrics/difference.h"

#include <fmt/format.h>

#include <cmath>

#include "model/ops/readers.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

template <typename Values>
std::size_t count_equal(const Values& left, const Values& right) {
  std::size_t equal = 0;
  for (std::size_t at = 0; at < left.size(); ++at) equal += left[at] == right[at] ? 1 : 0;
  return equal;
}

// Returns the limit below which values are masks, such as -10000 or -1e9, or -infinity if there are none.
template <typename Real>
double mask_limit(std::span<const Real> values) {
  double lowest = 0;
  for (const double value : values) lowest = std::isfinite(value) ? std::min(lowest, value) : lowest;
  if (lowest > weakest_mask) return -std::numeric_limits<double>::infinity();
  double largest_other = -1;
  for (const double value : values) {
    if (std::isfinite(value) && value > lowest / 2) largest_other = std::max(largest_other, std::abs(value));
  }
  const bool masked = largest_other >= 0 && holds_mask(static_cast<float>(lowest), static_cast<float>(largest_other));
  return masked ? lowest / 2 : -std::numeric_limits<double>::infinity();
}

}  // namespace

template <typename Real>
void Difference::sum_up(std::span<const Real> expected, std::span<const Real> actual) {
  const double masked = mask_limit(expected);
  double signal = 0;
  double noise = 0;
  double overlap = 0;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    const double wanted = expected[at];
    const double error = actual[at] - wanted;
    if (!std::isfinite(wanted) || (wanted < masked && actual[at] < masked)) continue;
    noise += error * error;
    if (wanted < masked) continue;
    signal += wanted * wanted;
    overlap += wanted * error;
  }
  signal_ = signal;
  noise_ = noise;
  overlap_ = overlap;
  broken_ = !std::isfinite(noise);
}

Difference::Difference(std::span<const float> expected, std::span<const float> actual)
    : floating_(true), broken_(expected.size() != actual.size()), count_(std::max(expected.size(), actual.size())) {
  if (!broken_) sum_up(expected, actual);
}

Difference::Difference(const Tensor& expected, const Tensor& actual)
    : floating_(onnxquant::is_floating(expected.type()) || traits(expected.type()).kind == NumberKind::complex),
      broken_(expected.shape() != actual.shape() || expected.type() != actual.type()),
      count_(std::max(expected.size(), actual.size())) {
  if (broken_) return;
  if (expected.type() == ElementType::string) {
    equal_ = count_equal(expected.strings(), actual.strings());
  } else if (!floating_) {
    equal_ = count_equal(to_integers(expected), to_integers(actual));
  } else if (expected.type() == ElementType::float32) {
    sum_up(expected.values<float>(), actual.values<float>());
  } else {
    sum_up<double>(to_doubles(expected), to_doubles(actual));
  }
}

void Difference::add(const Difference& other) {
  floating_ |= other.floating_;
  broken_ |= other.broken_;
  signal_ += other.signal_;
  noise_ += other.noise_;
  overlap_ += other.overlap_;
  count_ += other.count_;
  equal_ += other.equal_;
}

OutputAccuracy Difference::accuracy(std::string name) const {
  OutputAccuracy result{.name = std::move(name)};
  if (!floating_) {
    result.agreement = count_ == 0 ? 1 : static_cast<double>(equal_) / static_cast<double>(count_);
  } else {
    result.sqnr_db = sqnr_db();
  }
  return result;
}

double Difference::sqnr_db() const {
  if (broken_) return -sqnr_limit_db;
  return noise_ == 0 ? sqnr_limit_db : std::clamp(10 * std::log10(signal_ / noise_), -sqnr_limit_db, sqnr_limit_db);
}

double Difference::cosine() const {
  if (broken_) return 0;
  if (noise_ == 0) return 1;
  const double lengths = std::sqrt(signal_ * std::max(signal_ + (2 * overlap_) + noise_, 0.0));
  return lengths > 0 ? std::clamp((signal_ + overlap_) / lengths, -1.0, 1.0) : 0;
}

std::vector<Difference> differences(std::span<const Tensor> expected, std::span<const Tensor> actual) {
  std::vector<Difference> each;
  each.reserve(expected.size());
  for (std::size_t at = 0; at < expected.size(); ++at) each.emplace_back(expected[at], actual[at]);
  return each;
}

void add_each(std::vector<Difference>& totals, std::span<const Difference> parts) {
  totals.resize(parts.size());
  for (std::size_t at = 0; at < parts.size(); ++at) totals[at].add(parts[at]);
}

double worst_db(std::span<const Difference> outputs) {
  const bool has_floats = std::ranges::any_of(outputs, &Difference::is_floating);
  double worst = sqnr_limit_db;
  for (const Difference& output : outputs) {
    if (output.is_floating()) worst = std::min(worst, output.sqnr_db());
    if (!has_floats) worst = std::min(worst, -10 * std::log10(1 - *output.accuracy("").agreement));
  }
  return worst;
}

std::string to_string(const OutputAccuracy& output) {
  if (!output.sqnr_db) return fmt::format("{:.1f}% equal", 100 * output.agreement.value_or(0));
  return *output.sqnr_db >= sqnr_limit_db ? "identical" : fmt::format("{:.1f} dB", *output.sqnr_db);
}

}  // namespace onnxquant
