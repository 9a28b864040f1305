#pragma once

#include <cmath>

#include "model/tensor/tensor.h"
#include "onnxquant/result.h"

namespace onnxquant {

/// SQNR values are clamped to plus or minus this, so that they are always finite.
inline constexpr double sqnr_limit_db = 200;

/// These two convert between an SQNR and the power of the noise relative to that of the signal.
inline double noise_of(double sqnr_db) { return sqnr_db >= sqnr_limit_db ? 0 : std::pow(10, -sqnr_db / 10); }
inline double db_of(double noise) { return noise > 0 ? -10 * std::log10(noise) : sqnr_limit_db; }

/// These two convert between a KL divergence and the SQNR of `root_probabilities` that it stands for.
inline double db_of_kl(double kl) { return db_of(kl / 2); }
inline double kl_of(double sqnr_db) { return 2 * noise_of(sqnr_db); }

/// Accumulates how far values are from the expected ones. Add in the order of the samples to get repeatable sums.
class Difference {
 public:
  Difference() = default;
  /// Elements that are not finite in `expected` are left out. So are mask values, such as -1e9, that both tensors have,
  /// since their size would drown any error of the others.
  Difference(const Tensor& expected, const Tensor& actual);

  Difference(std::span<const float> expected, std::span<const float> actual);

  void add(const Difference& other);

  /// Makes the SQNR that of a part of the values.
  void narrow_to(double signal, double noise) {
    signal_ = signal;
    noise_ = noise;
  }
  /// Lets the SQNR count the signal as at least this much.
  void raise_signal(double least) { least_signal_ = std::max(least_signal_, least); }
  /// Whether the expected values are more than that.
  [[nodiscard]] bool has_signal() const { return signal_ > least_signal_; }
  /// A weighted sum of the expected values, by which those of two samples can be told apart.
  [[nodiscard]] double projection() const { return projection_; }

  /// For labels and other values that are not floating-point, a share p of changed values counts as -10 log10 p.
  [[nodiscard]] double sqnr_db() const;
  /// It is meaningful only for floating-point values.
  [[nodiscard]] double cosine() const;
  /// Whether the two tensors differed in shape or type, or `actual` had a NaN or an infinity that `expected` did not.
  [[nodiscard]] bool is_broken() const { return broken_; }
  /// Whether anything was compared. That is not so if the expected values were empty, or none of them was finite.
  [[nodiscard]] bool is_measured() const { return broken_ || compared_ > 0; }

  [[nodiscard]] bool is_floating() const { return floating_; }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] double signal() const { return std::max(signal_, least_signal_); }
  [[nodiscard]] double noise() const { return noise_; }
  [[nodiscard]] OutputAccuracy accuracy(std::string name) const;

 private:
  template <typename Real>
  void sum_up(std::span<const Real> expected, std::span<const Real> actual);

  bool floating_ = false;
  bool broken_ = false;
  double signal_ = 0;
  double least_signal_ = 0;
  double noise_ = 0;
  double projection_ = 0;
  double overlap_ = 0;  // The sum of expected times error.
  std::size_t count_ = 0;
  std::size_t compared_ = 0;
};

/// Returns the difference of each output. Both lists must have the same outputs in the same order.
std::vector<Difference> differences(std::span<const Tensor> expected, std::span<const Tensor> actual);

/// Adds each of `parts` to the same entry of `totals`, which may start out empty.
void add_each(std::vector<Difference>& totals, std::span<const Difference> parts);

/// Returns the lowest SQNR among the outputs. This is the figure that every gate and every search goes by.
double worst_db(std::span<const Difference> outputs);

/// Returns text such as `31.4 dB`, `identical`, `not measured`, or `99.0% equal` for labels.
std::string to_string(const OutputAccuracy& output);

}  // namespace onnxquant
