#pragma once

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Returns the position of the greatest value in each row of a tensor.
std::vector<std::int64_t> likeliest_classes(const Tensor& scores);

/// The class that an output names for each member of its batch: an integer output's own values, or else the position
/// of the highest score along the last axis that is longer than 1.
struct Predictions {
  explicit Predictions(const Tensor& output);

  std::vector<std::int64_t> classes;
  std::optional<std::size_t> class_count;
};

/// Counts how often each of two models is right, and how often they agree.
struct Top1 {
  std::size_t predictions = 0;
  std::size_t agreeing = 0;
  std::size_t labelled = 0;
  std::size_t reference_right = 0;
  std::size_t quantized_right = 0;
  std::size_t classes = 0;  ///< The number of classes, or for an output of labels the highest one plus 1.

  /// Counts the predictions of one sample. Fails on a label that is not a class of the model.
  static Top1 of(const Predictions& reference, const Predictions& quantized,
                 std::span<const std::optional<std::int64_t>> labels);
  void add(const Top1& other);

  /// These three return fractions from 0 to 1.
  [[nodiscard]] double agreement() const { return share(agreeing, predictions); }
  [[nodiscard]] double reference() const { return share(reference_right, labelled); }
  [[nodiscard]] double quantized() const { return share(quantized_right, labelled); }

  /// Returns a sentence if the float model is hardly better than guessing, since the labels then cannot be its own.
  [[nodiscard]] std::optional<std::string> doubt_about_labels() const;

 private:
  static double share(std::size_t part, std::size_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  }
};

}  // namespace onnxquant
