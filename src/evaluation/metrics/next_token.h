#pragma once

#include "base/random.h"
#include "model/tensor/tensor.h"

namespace onnxquant {

/// Compares two models' distributions of the next token. All figures are means over the tokens, in nats.
class NextTokenScores {
 public:
  NextTokenScores() = default;
  /// Both tensors are float32 logits with a row for each position, and `next` has the tokens that really follow. Some
  /// models give only the last rows, so all three are aligned at their ends. Fails if `expected` has a NaN.
  NextTokenScores(const Tensor& expected, const Tensor& actual, std::span<const std::int64_t> next);

  void add(const NextTokenScores& other);

  [[nodiscard]] std::size_t tokens() const { return tokens_; }
  /// The KL divergence of the actual distribution from the expected one.
  [[nodiscard]] double kl() const { return std::max(mean(divergence_), 0.0); }
  [[nodiscard]] double expected_perplexity() const { return std::exp(mean(expected_loss_)); }
  [[nodiscard]] double actual_perplexity() const { return std::exp(mean(actual_loss_)); }
  /// The share of positions at which both models find the same token the most likely.
  [[nodiscard]] double agreement() const { return mean(agreements_); }

 private:
  [[nodiscard]] double mean(double sum) const { return sum / static_cast<double>(std::max<std::size_t>(tokens_, 1)); }

  std::size_t tokens_ = 0;
  double divergence_ = 0;
  double expected_loss_ = 0;
  double actual_loss_ = 0;
  double agreements_ = 0;
};

/// Draws a token from the distribution that `logits` give. Fails if they have a NaN.
std::int64_t draw_token(std::span<const float> logits, Random& random);

}  // namespace onnxquant
