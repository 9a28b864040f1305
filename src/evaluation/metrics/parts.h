#pragma once

#include <array>
#include <optional>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Some channels or columns of an output.
struct OutputPart {
  std::size_t side = 0;  ///< 0 stands for axis 1, and 1 for the last axis.
  std::vector<std::size_t> indices;

  /// Returns text such as `indices 4 to 83 of axis 1`.
  [[nodiscard]] std::string name() const;
};

/// Sums up the signal and the noise of each channel and each column of an output. Scores or angles that share an output
/// with pixels are a tiny share of its signal, so its SQNR would not show if they were lost.
class PartSums {
 public:
  struct Sum {
    double signal = 0;
    double noise = 0;
    double count = 0;
  };

  PartSums() = default;
  PartSums(const Tensor& expected, const Tensor& actual);

  /// An axis whose length differs between samples has no parts.
  void add(const PartSums& other);

  /// Splits the output where its typical magnitudes, in order, fall from above 1 by a factor of 16 or more. Returns the
  /// part with the lowest SQNR, or nullopt if there is no such gap. Each signal counts as at least `least_signal`.
  [[nodiscard]] std::optional<OutputPart> worst_part(double least_signal) const;

  [[nodiscard]] Sum sum_of(const OutputPart& part) const;

 private:
  bool has_samples_ = false;
  std::array<std::vector<Sum>, 2> sides_;
};

}  // namespace onnxquant
