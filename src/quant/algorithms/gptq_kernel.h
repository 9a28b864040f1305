#pragma once

#include <functional>

#include "quant/algorithms/blas.h"

namespace onnxquant {

/// Rounds a row of weights. `shift` says how far each would have to move to cancel the error so far. It must set
/// `error` to the weights less their rounded values.
using RowRounder = std::function<void(std::size_t row, std::span<const float> shift, std::span<float> error)>;

/// The core of GPTQ, for a matrix W with a row for each input. `factor` is the upper Cholesky factor R of the inputs'
/// damped Hessian. The error is |R (W - Q)|^2, and its row k involves only the errors of rows k and later. So rows are
/// rounded from the last to the first, each towards the value that cancels the error so far.
void round_rows_in_turn(const MatrixBlock& factor, std::size_t outputs, const RowRounder& round_row);

}  // namespace onnxquant
