#pragma once

#include "model/ops/matrices.h"
#include "quant/blocks/input_profile.h"
#include "quant/formats/block_weight.h"

namespace onnxquant {

/// Quantizes a matrix. Each block's range is searched for the least error. With a `profile`, that error is weighted by
/// the inputs, its input factors are applied, and the weights are rounded by GPTQ if it has a Cholesky factor.
/// Only a few hundred outputs are widened to float32 at a time.
BlockWeight round_matrix(const WeightMatrix& matrix, const BlockFormat& format, const InputProfile* profile,
                         std::size_t threads);

}  // namespace onnxquant
