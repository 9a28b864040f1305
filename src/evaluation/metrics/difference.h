#pragma once

#include "model/tensor/tensor.h"
#include "onnxquant/result.h"

namespace onnxquant {

/// Signal-to-noise ratios are held within this, so that they are always numbers.
inline constexpr double sqnr_limit_db = 200;

/// How far values are from those expected, summed over samples. Add in sample order for repeatable sums.
class Difference {
 public:
  Difference() = default;
  /// Elements that are not finite in `expected` are left out. So are masked ones that are masked in `actual` too,
  /// since their size would drown any error of the others.
  Difference(const Tensor& expected, const Tensor& actual);

  Difference(std::span<const float> expected, std::span<const float> actual);

  void add(const Difference& other);

  /// These three are for floating-point values.
  [[nodiscard]] double sqnr_db() const;
  [[nodiscard]] double cosine() const;
  /// Whether the two sides had other shapes, or `actual` a NaN or an infinity of its own.
  [[nodiscard]] bool is_broken() const { return broken_; }

  [[nodiscard]] bool is_floating() const { return floating_; }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] double noise() const { return noise_; }
  [[nodiscard]] OutputAccuracy accuracy(std::string name) const;

 private:
  template <typename Real>
  void sum_up(std::span<const Real> expected, std::span<const Real> actual);

  bool floating_ = false;
  bool broken_ = false;
  double signal_ = 0;
  double noise_ = 0;
  double overlap_ = 0;  // The sum of expected times error.
  std::size_t count_ = 0;
  std::size_t equal_ = 0;
};

/// Of each output, where both lists have the same ones.
std::vector<Difference> differences(std::span<const Tensor> expected, std::span<const Tensor> actual);

/// Adds entry by entry; `totals` may still be empty.
void add_each(std::vector<Difference>& totals, std::span<const Difference> parts);

/// The lowest signal-to-noise ratio. Labels count only where no output is floating-point: a share p of differing ones
/// is then -10 log10 p.
double worst_db(std::span<const Difference> outputs);

/// `31.4 dB`, `identical`, or `99.0% equal` for labels.
std::string to_string(const OutputAccuracy& output);

}  // namespace onnxquant
