#pragma once

#include "model/ops/matrices.h"
#include "quant/formats/block_weight.h"

namespace onnxquant {

/// Computes what a reader of a matrix does, in float32 and on the calling thread. Several threads may use it at once.
class LayerKernel {
 public:
  /// The weights are those of `rounded`, or the float ones if that is null. For a MatMul, they are widened at once.
  LayerKernel(const WeightMatrix& matrix, const BlockWeight* rounded, bool is_lookup, std::size_t threads);

  [[nodiscard]] Tensor apply(const Tensor& input) const;

 private:
  [[nodiscard]] std::vector<float> read(std::size_t first, std::size_t count) const;
  [[nodiscard]] Tensor look_up(const Tensor& ids) const;

  WeightMatrix matrix_;
  std::optional<BlockWeight> rounded_;
  std::vector<std::vector<float>> panels_;  // It is empty for a lookup.
};

}  // namespace onnxquant
