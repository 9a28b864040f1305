#pragma once

#include "model/ops/matrices.h"
#include "quant/blocks/input_profile.h"
#include "quant/formats/block_weight.h"

namespace onnxquant {

// Activation-aware scaling (AWQ, Lin et al., 2024). A strong input is divided by a factor and its weights are
// multiplied by it, so that they get a finer share of their block's grid. That also evens out the input for integer
// kernels.

/// Predicts the mean squared error in a matrix's outputs from a sample of them, without rounding anything.
class ErrorModel {
 public:
  /// `profile` may be null, and all inputs then count alike. It must outlive the model.
  ErrorModel(const WeightMatrix& matrix, const InputProfile* profile);

  /// These return the error that comes of rounding the weights, and of rounding the input to 8 bits in the same blocks.
  /// `factors` are the input factors, or empty.
  [[nodiscard]] double of_weights(const BlockFormat& format, std::span<const float> factors) const;
  [[nodiscard]] double of_inputs(const BlockFormat& format, std::span<const float> factors) const;

  /// The mean square of each input's weights.
  [[nodiscard]] const std::vector<float>& weight_powers() const { return weight_powers_; }

 private:
  const InputProfile* profile_;
  std::size_t inputs_;
  std::vector<float> weights_;  // It has a row for each input.
  std::vector<float> weight_powers_;
};

/// Chooses the input factors for matrices that share an input, or none if the best gain little. In a model of the
/// `type` float16 or bfloat16 they are powers of two, which round nothing.
std::vector<float> choose_input_factors(const InputProfile& profile, std::span<const ErrorModel> matrices,
                                        std::span<const BlockFormat> formats, ElementType type, bool rounds_inputs);

}  // namespace onnxquant
