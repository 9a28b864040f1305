#pragma once

#include <cstddef>
#include <span>

namespace onnxquant {

// Large matrix operations, by OpenBLAS on the calling thread. Eigen picks its instructions when it is compiled, so in a
// portable build it is several times slower.

/// A row-major matrix, or a block of one.
struct MatrixBlock {
  float* data = nullptr;
  std::ptrdiff_t rows = 0;
  std::ptrdiff_t columns = 0;
  std::ptrdiff_t stride = 0;  ///< The number of elements from the start of one row to that of the next.

  [[nodiscard]] MatrixBlock part(std::size_t row, std::size_t column, std::size_t height, std::size_t width) const {
    return {data + (static_cast<std::ptrdiff_t>(row) * stride) + column, static_cast<std::ptrdiff_t>(height),
            static_cast<std::ptrdiff_t>(width), stride};
  }
};

/// Views a whole matrix of `columns` columns. Only a target is written to.
inline MatrixBlock matrix_block(std::span<const float> values, std::size_t columns) {
  const auto width = static_cast<std::ptrdiff_t>(columns);
  return {const_cast<float*>(values.data()), std::ssize(values) / width, width, width};
}

/// Views a row-major matrix of Eigen's, or a block of one.
template <typename Block>
MatrixBlock block_of(Block&& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols(), matrix.outerStride()};
}

/// Computes target += left * right.
void add_matmul(const MatrixBlock& target, const MatrixBlock& left, const MatrixBlock& right);

/// Computes target += transpose(left) * right.
void add_transposed_matmul(const MatrixBlock& target, const MatrixBlock& left, const MatrixBlock& right);

/// Adds the upper triangle of rows * transpose(rows) to that of `target`.
void add_gram_matrix(const MatrixBlock& target, const MatrixBlock& rows);

/// Adds transpose(vectors) * vectors to the upper triangle of `target`, in `count` columns from `first` on.
void add_outer_products(const MatrixBlock& target, const MatrixBlock& vectors, std::size_t first, std::size_t count);

/// Factors H = transpose(R) * R in place, in the upper triangle. Returns false if H is not positive definite.
bool cholesky(const MatrixBlock& matrix);

/// Multiplies `rows` in place by the inverse of the H that `cholesky` has factored.
void divide_by_factored(const MatrixBlock& rows, const MatrixBlock& factor);

}  // namespace onnxquant
