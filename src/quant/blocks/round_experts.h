#pragma once

#include "quant/blocks/select_matrices.h"

namespace onnxquant {

/// What a mixture of experts was given in the calibration windows. Both have a tensor for each window.
struct RoutedTokens {
  std::vector<Tensor> inputs;
  std::vector<Tensor> scores;
};

/// Rounds the two matrices of each expert, each fitted to the tokens that the router has sent there. An expert that saw
/// few is fitted to the tokens of all too. Without tokens, the weights are rounded to the nearest.
std::array<BlockedMatrix, 2> round_experts(const GraphIndex& index, const SelectedMixture& mixture,
                                           const RoutedTokens& tokens, bool gptq, std::size_t threads);

}  // namespace onnxquant
