#include "analysis/closeness.h"

#include <algorithm>
#include <cmath>

#include "ops/readers.h"
#include "tensor/convert.h"

namespace onnxquant {
namespace {

template <typename Values>
std::size_t count_equal(const Values& left, const Values& right) {
  std::size_t equal = 0;
  for (std::size_t at = 0; at < left.size(); ++at) equal += left[at] == right[at] ? 1 : 0;
  return equal;
}

// Masked values, such as -10000 or -1e9, lie below this, far from all others. It is -infinity where there are none.
double mask_limit(const std::vector<double>& values) {
  double lowest = 0;
  for (const double value : values) lowest = std::isfinite(value) ? std::min(lowest, value) : lowest;
  double largest_other = -1;
  for (const double value : values) {
    if (std::isfinite(value) && value > lowest / 2) largest_other = std::max(largest_other, std::abs(value));
  }
  const bool masked = largest_other >= 0 && holds_mask(static_cast<float>(lowest), static_cast<float>(largest_other));
  return masked ? lowest / 2 : -std::numeric_limits<double>::infinity();
}

}  // namespace

Difference::Difference(const Tensor& expected, const Tensor& actual)
    : floating_(is_floating(expected.type()) || traits(expected.type()).kind == NumberKind::complex),
      broken_(expected.shape() != actual.shape() || expected.type() != actual.type()),
      count_(std::max(expected.size(), actual.size())) {
  if (broken_) return;
  if (expected.type() == ElementType::string) {
    equal_ = count_equal(expected.strings(), actual.strings());
  } else if (!floating_) {
    equal_ = count_equal(to_integers(expected), to_integers(actual));
  } else {
    const std::vector<double> wanted = to_doubles(expected);
    const std::vector<double> got = to_doubles(actual);
    const double masked = mask_limit(wanted);
    for (std::size_t at = 0; at < wanted.size(); ++at) {
      if (!std::isfinite(wanted[at]) || (wanted[at] < masked && got[at] < masked)) continue;
      if (wanted[at] >= masked) signal_ += wanted[at] * wanted[at];
      noise_ += (wanted[at] - got[at]) * (wanted[at] - got[at]);
    }
    broken_ = !std::isfinite(noise_);
  }
}

void Difference::add(const Difference& other) {
  floating_ |= other.floating_;
  broken_ |= other.broken_;
  signal_ += other.signal_;
  noise_ += other.noise_;
  count_ += other.count_;
  equal_ += other.equal_;
}

OutputCloseness Difference::closeness(std::string name) const {
  OutputCloseness result{.name = std::move(name)};
  if (!floating_) {
    result.agreement = count_ == 0 ? 1 : static_cast<double>(equal_) / static_cast<double>(count_);
  } else if (broken_) {
    result.sqnr_db = -sqnr_limit_db;
  } else {
    result.sqnr_db =
        noise_ == 0 ? sqnr_limit_db : std::clamp(10 * std::log10(signal_ / noise_), -sqnr_limit_db, sqnr_limit_db);
  }
  return result;
}

}  // namespace onnxquant
