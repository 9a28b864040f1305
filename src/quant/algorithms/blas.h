#pragma once

#include <cstddef>

namespace onnxquant {

// Large matrix operations, by OpenBLAS on the calling thread. Eigen picks its instructions when it is compiled, so in a
// portable build it is several times slower.

/// A row-major matrix, or a block of one.
struct MatrixBlock {
  float* data = nullptr;
  std::ptrdiff_t rows = 0;
  std::ptrdiff_t columns = 0;
  std::ptrdiff_t stride = 0;  ///< The number of elements from the start of one row to that of the next.
};

/// Computes target += left * right.
void add_matmul(const MatrixBlock& target, const MatrixBlock& left, const MatrixBlock& right);

/// Sets the upper triangle of `target` to that of rows * transpose(rows).
void set_gram_matrix(const MatrixBlock& target, const MatrixBlock& rows);

/// Factors H = transpose(R) * R in place, in the upper triangle. Returns false if H is not positive definite.
bool cholesky(const MatrixBlock& matrix);

}  // namespace onnxquant
