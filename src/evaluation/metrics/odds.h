#pragma once

#include <optional>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Estimates the SQNR of a classifier's probabilities from few samples.
///
/// Their measured SQNR is then mostly luck: a confident sample hides any error, and one near a tie has nearly all of
/// it. The error of the log-odds is much the same in every sample. So this measures that error, and how strongly the
/// float model's probabilities respond to it, and multiplies the two.
struct Odds {
  double squared_errors = 0;  ///< It is summed over the log-probabilities of each row's likeliest classes.
  std::size_t errors = 0;     ///< The number of independent errors in that sum.
  double response = 0;        ///< The noise that an error of variance 1 in each logit is expected to cause.
  double signal = 0;

  /// Returns nothing unless `expected` is a few rows of probabilities that each sum to 1.
  static std::optional<Odds> of(const Tensor& expected, const Tensor& actual);
  void add(const Odds& other);
};

}  // namespace onnxquant
