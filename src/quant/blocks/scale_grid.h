#pragma once

#include "model/ops/matrices.h"
#include "quant/formats/block_weight.h"

namespace onnxquant {

/// The values that the scales of a matrix can have once they are stored. All are positive.
class ScaleGrid {
 public:
  /// `input_factors` may be empty.
  ScaleGrid(const WeightMatrix& matrix, const BlockFormat& format, std::span<const float> input_factors);

  /// Sets `scales` to the values that come after `steps` steps down from `widest`. A step is about 3%.
  void find(std::span<const float> widest, std::size_t steps, std::span<float> scales) const;

 private:
  ElementType type_;
  std::vector<float> coded_;  // The scales that codes stand for, from the largest on. It is empty without codes.
};

}  // namespace onnxquant
