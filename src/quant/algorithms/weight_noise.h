#pragma once

#include <Eigen/Core>

#include "model/ops/filters.h"
#include "quant/formats/quantizer.h"

namespace onnxquant {

/// Predicts the error of rounding one weight, when its input and output channels are multiplied by factors.
class WeightNoise {
 public:
  using Vector = Eigen::ArrayXf;

  /// `power` is the mean square of each input channel.
  WeightNoise(const Filters& filters, const Quantizer& quantizer, Vector power);

  /// These two return the largest weight of each output (input) channel, once the other side has been rescaled.
  [[nodiscard]] Vector output_ranges(const Vector& input_factors) const;
  [[nodiscard]] Vector input_ranges(const Vector& output_factors) const;

  /// Returns the noise power that rounding adds to each output channel, in that channel's units before rescaling.
  [[nodiscard]] Vector noise(const Vector& input_factors, const Vector& output_factors) const;

  /// Returns the sum of squares of each input channel's weights.
  [[nodiscard]] const Vector& energy() const { return energy_; }
  /// Estimates the signal power of the whole output.
  [[nodiscard]] float signal() const;

 private:
  [[nodiscard]] Eigen::Index first_input_of(Eigen::Index output) const;

  Filters filters_;
  Eigen::ArrayXXf largest_;  // For each output channel, the largest tap of each input channel of its group.
  Vector energy_;
  Vector power_;
  double steps_;
  bool per_tensor_;
};

}  // namespace onnxquant
