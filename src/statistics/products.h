#pragma once

#include <cstddef>

namespace onnxquant {

// Eigen chooses its instructions when it is compiled, and a portable build is then many times slower at large
// products. This one kernel chooses when it runs.

/// Element (i, j) is `data[i * row_stride + j * column_stride]`.
struct MatrixView {
  const float* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t row_stride = 0;
  std::size_t column_stride = 1;

  [[nodiscard]] MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

enum class Part { whole, upper_triangle };

/// `target += factor * left * right`, for a row-major target. With `upper_triangle`, what lies below the diagonal may
/// be left out.
void add_product(float* target, std::size_t target_stride, float factor, const MatrixView& left,
                 const MatrixView& right, Part part = Part::whole);

}  // namespace onnxquant
