#pragma once

#include "quant/blocks/round_in_order.h"

namespace onnxquant {

/// One way to store a matrix.
struct FormatChoice {
  BlockFormat format;
  std::uint64_t bytes = 0;
  double kl = 0;  ///< The KL divergence that it alone is expected to cause.
};
using FormatChoices = std::vector<std::vector<FormatChoice>>;

/// Fills in each choice's `kl`. Each matrix is rounded to 4 bits in an otherwise float model, and the effect on the
/// next-token distribution is measured. That figure is scaled by the error that each other format would have.
void measure_by_levels(const BlockJob& job, std::span<const TokenIds> windows, FormatChoices& choices);

/// Picks a choice for each matrix, for the lowest sum of `kl` within `bytes`. The smallest choices must fit.
std::vector<BlockFormat> pick_formats(const FormatChoices& choices, std::uint64_t bytes);

/// The formats that a --max-size allows.
class SizeBudget {
 public:
  /// It is a usage error, which names the least size that is possible, if even the smallest formats do not fit.
  explicit SizeBudget(const BlockJob& job);

  [[nodiscard]] std::vector<BlockFormat> most_faithful(const std::function<void(FormatChoices&)>& measure) &&;

 private:
  FormatChoices choices_;
  std::uint64_t bytes_ = 0;  // What is left for the matrices.
};

}  // namespace onnxquant
