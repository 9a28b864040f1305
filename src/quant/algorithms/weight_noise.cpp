#include "quant/algorithms/weight_noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxquant {

WeightNoise::WeightNoise(const Filters& filters, const Quantizer& quantizer, Vector power)
    : filters_(filters),
      largest_(filters.inputs, filters.all_outputs()),
      energy_(Vector::Zero(static_cast<Eigen::Index>(filters.all_inputs()))),
      power_(std::move(power)),
      steps_((quantizer.format.high - quantizer.format.low) / 2.0),
      per_tensor_(!quantizer.axis) {
  const std::span weight = filters.weight->values<float>();
  filters.for_each([&](std::size_t output, std::size_t input, std::size_t first) {
    float top = 0;
    for (const float value : weight.subspan(first, filters.taps)) {
      top = std::max(top, std::abs(value));
      energy_.data()[input] += value * value;
    }
    largest_.data()[(output * filters.inputs) + (filters.groups == 1 ? input : input % filters.inputs)] = top;
  });
}

Eigen::Index WeightNoise::first_input_of(Eigen::Index output) const {
  return output / static_cast<Eigen::Index>(filters_.outputs) * largest_.rows();
}

WeightNoise::Vector WeightNoise::output_ranges(const Vector& input_factors) const {
  const Vector inverse = input_factors.inverse();
  Vector ranges(largest_.cols());
  for (Eigen::Index output = 0; output < largest_.cols(); ++output)
    ranges[output] = (largest_.col(output) * inverse.segment(first_input_of(output), largest_.rows())).maxCoeff();
  return ranges;
}

WeightNoise::Vector WeightNoise::input_ranges(const Vector& output_factors) const {
  Vector ranges = Vector::Zero(energy_.size());
  for (Eigen::Index output = 0; output < largest_.cols(); ++output) {
    auto part = ranges.segment(first_input_of(output), largest_.rows());
    part = part.max(largest_.col(output) * (per_tensor_ ? output_factors[output] : 1));
  }
  return ranges;
}

WeightNoise::Vector WeightNoise::noise(const Vector& input_factors, const Vector& output_factors) const {
  Vector ranges = output_ranges(input_factors);
  if (per_tensor_) ranges = (ranges * output_factors).maxCoeff() / output_factors;
  const Vector scaled_power = power_ * input_factors.square();
  const auto outputs = static_cast<Eigen::Index>(filters_.outputs);
  for (Eigen::Index first = 0; first < ranges.size(); first += outputs) {
    ranges.segment(first, outputs) =
        ranges.segment(first, outputs).square() * scaled_power.segment(first_input_of(first), largest_.rows()).sum();
  }
  return ranges * static_cast<float>(static_cast<double>(filters_.taps) / (12 * steps_ * steps_));
}

float WeightNoise::signal() const { return std::max((energy_ * power_).sum(), std::numeric_limits<float>::min()); }

}  // namespace onnxquant
