#pragma once

#include <string>
#include <vector>

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Counts how many words must be replaced, inserted or removed to turn one text into another. Letter case and
/// punctuation do not count, and each Chinese or Japanese character is a word.
struct WordErrors {
  static WordErrors of(const std::string& expected, const std::string& actual);

  /// Counts characters in the same way. Here letter case, punctuation and the spaces within a text all count.
  static WordErrors of_characters(const std::string& expected, const std::string& actual);

  void add(const WordErrors& other);
  /// Returns the word error rate, in percent.
  [[nodiscard]] double rate() const {
    return 100 * static_cast<double>(errors) / static_cast<double>(std::max<std::size_t>(words, 1));
  }

  std::size_t errors = 0;
  std::size_t words = 0;  ///< The words of the expected text.
};

/// Returns the likeliest token of each frame of a CTC model's first batch member, without repeats.
std::vector<std::int64_t> ctc_tokens(const Tensor& logits);

/// Returns the square roots of the probabilities along the last axis. Their squared error is about half the KL
/// divergence, so an SQNR of 20 dB stands for a divergence of 0.02. That of the logits says little, since most of them
/// belong to tokens that are never chosen.
Tensor root_probabilities(const Tensor& logits);

}  // namespace onnxquant
