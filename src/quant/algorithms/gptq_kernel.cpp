#include "quant/algorithms/gptq_kernel.h"

#include <Eigen/Core>

namespace onnxquant {

void round_rows_in_turn(const MatrixBlock& factor, std::size_t outputs, const RowRounder& round_row) {
  using Eigen::Index;
  using RowMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  constexpr Index at_once = 32;
  const Index inputs = factor.rows;
  const Eigen::Map<const RowMatrix> cholesky(factor.data, inputs, inputs);
  RowMatrix errors(inputs, static_cast<Index>(outputs));
  RowMatrix owed(at_once, errors.cols());
  for (Index stop = inputs; stop > 0; stop -= at_once) {
    const Index first = std::max<Index>(stop - at_once, 0);
    owed.setZero();
    if (stop < inputs)
      add_matmul(block_of(owed.topRows(stop - first)), factor.part(first, stop, stop - first, inputs - stop),
                 block_of(errors.bottomRows(inputs - stop)));
    for (Index row = stop - 1; row >= first; --row) {
      auto shift = owed.row(row - first);
      for (Index later = row + 1; later < stop; ++later) shift += errors.row(later) * cholesky(row, later);
      shift /= cholesky(row, row);
      round_row(static_cast<std::size_t>(row), {shift.data(), outputs}, {errors.row(row).data(), outputs});
    }
  }
}

}  // namespace onnxquant
