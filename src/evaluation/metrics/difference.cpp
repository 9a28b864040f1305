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

// Returns a factor from -1 to 1 that looks random, and depends only on the position.
double projection_weight(std::size_t at) {
  constexpr std::uint32_t golden_ratio = 2654435761U;
  const auto square = static_cast<std::uint32_t>((at + 1) * (at + 1));
  return static_cast<std::int32_t>(square * golden_ratio) * 0x1p-31;
}

double projection_of_labels(const Tensor& labels) {
  double sum = 0;
  std::size_t at = 0;
  for (const std::string& text : labels.strings())
    sum += static_cast<double>(std::hash<std::string>{}(text) & 0xFFFFU) * projection_weight(at++);
  if (labels.type() == ElementType::string) return sum;
  for (const std::int64_t label : to_integers(labels)) sum += static_cast<double>(label + 1) * projection_weight(at++);
  return sum;
}

// Returns the limit below which values are masks, such as -10000 or -1e9, or -infinity if there are none. A mask is a
// constant, to which at most a value like the unmasked ones was added. Large values that vary more are results.
template <typename Real>
double mask_limit(std::span<const Real> values) {
  constexpr double none = -std::numeric_limits<double>::infinity();
  double lowest = 0;
  for (const double value : values) lowest = std::isfinite(value) ? std::min(lowest, value) : lowest;
  if (lowest > weakest_mask) return none;
  double largest_other = -1;
  double highest_masked = lowest;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    if (value > lowest / 2) largest_other = std::max(largest_other, std::abs(value));
    if (value <= lowest / 2) highest_masked = std::max(highest_masked, value);
  }
  const double rounding = -lowest * 1e-6;
  const bool is_constant = highest_masked - lowest <= (4 * largest_other) + rounding;
  const bool masked =
      largest_other >= 0 && is_constant && holds_mask(static_cast<float>(lowest), static_cast<float>(largest_other));
  return masked ? lowest / 2 : none;
}

}  // namespace

template <typename Real>
void Difference::sum_up(std::span<const Real> expected, std::span<const Real> actual) {
  const double masked = mask_limit(expected);
  double signal = 0;
  double noise = 0;
  double overlap = 0;
  double projection = 0;
  std::size_t compared = 0;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    const double wanted = expected[at];
    const double error = actual[at] - wanted;
    if (!std::isfinite(wanted) || (wanted < masked && actual[at] < masked)) continue;
    noise += error * error;
    ++compared;
    if (wanted < masked) continue;
    signal += wanted * wanted;
    overlap += wanted * error;
    projection += wanted * projection_weight(at);
  }
  signal_ = signal;
  noise_ = noise;
  overlap_ = overlap;
  projection_ = projection;
  compared_ = compared;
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
  if (!floating_) {
    const bool is_text = expected.type() == ElementType::string;
    compared_ = count_;
    noise_ = signal_ = static_cast<double>(count_);
    projection_ = projection_of_labels(expected);
    if (broken_) return;
    noise_ -= static_cast<double>(is_text ? count_equal(expected.strings(), actual.strings())
                                          : count_equal(to_integers(expected), to_integers(actual)));
  } else if (broken_) {
    return;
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
  least_signal_ += other.least_signal_;
  noise_ += other.noise_;
  overlap_ += other.overlap_;
  count_ += other.count_;
  compared_ += other.compared_;
}

OutputAccuracy Difference::accuracy(std::string name) const {
  OutputAccuracy result{.name = std::move(name)};
  if (is_measured() && floating_) result.sqnr_db = sqnr_db();
  if (is_measured() && !floating_) result.agreement = signal_ > 0 ? 1 - (noise_ / signal_) : 0;
  return result;
}

double Difference::sqnr_db() const {
  if (broken_) return -sqnr_limit_db;
  return noise_ == 0 ? sqnr_limit_db : std::clamp(10 * std::log10(signal() / noise_), -sqnr_limit_db, sqnr_limit_db);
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
  double worst = sqnr_limit_db;
  for (const Difference& output : outputs) worst = std::min(worst, output.sqnr_db());
  return worst;
}

std::string to_string(const OutputAccuracy& output) {
  if (!output.sqnr_db && !output.agreement) return "not measured";
  if (!output.sqnr_db) return fmt::format("{:.1f}% equal", 100 * *output.agreement);
  return *output.sqnr_db >= sqnr_limit_db ? "identical" : fmt::format("{:.1f} dB", *output.sqnr_db);
}

}  // namespace onnxquant
