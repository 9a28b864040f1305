#include "quant/algorithms/blas.h"

#include <cblas.h>

#include <future>

#include "base/os/resources.h"
#include "base/os/shared_library.h"

namespace onnxquant {
namespace {

// When it is loaded, OpenBLAS starts a thread with a large buffer for each core that the loading thread may use.
// Our own threads do the parallel work, so it is loaded from a thread that is confined to one core.
const SharedLibrary& openblas() {
  static const SharedLibrary library = std::async(std::launch::async, [] {
                                         confine_thread_to_one_core();
                                         return SharedLibrary("libopenblas.so.0");
                                       }).get();
  return library;
}

blasint dimension(std::ptrdiff_t size) { return static_cast<blasint>(size); }

void add_matmul(const MatrixBlock& target, const MatrixBlock& left, CBLAS_TRANSPOSE left_form,
                const MatrixBlock& right) {
  static auto* const sgemm = openblas().function<decltype(cblas_sgemm)>("cblas_sgemm");
  sgemm(CblasRowMajor, left_form, CblasNoTrans, dimension(target.rows), dimension(target.columns),
        dimension(right.rows), 1, left.data, dimension(left.stride), right.data, dimension(right.stride), 1,
        target.data, dimension(target.stride));
}

void update_triangle(const MatrixBlock& target, const MatrixBlock& source, CBLAS_TRANSPOSE form) {
  static auto* const ssyrk = openblas().function<decltype(cblas_ssyrk)>("cblas_ssyrk");
  ssyrk(CblasRowMajor, CblasUpper, form, dimension(target.rows),
        dimension(form == CblasTrans ? source.rows : source.columns), 1, source.data, dimension(source.stride), 1,
        target.data, dimension(target.stride));
}

}  // namespace

void add_matmul(const MatrixBlock& target, const MatrixBlock& left, const MatrixBlock& right) {
  add_matmul(target, left, CblasNoTrans, right);
}

void add_transposed_matmul(const MatrixBlock& target, const MatrixBlock& left, const MatrixBlock& right) {
  add_matmul(target, left, CblasTrans, right);
}

void add_gram_matrix(const MatrixBlock& target, const MatrixBlock& rows) {
  update_triangle(target, rows, CblasNoTrans);
}

void add_outer_products(const MatrixBlock& target, const MatrixBlock& vectors, std::size_t first, std::size_t count) {
  const auto rows = static_cast<std::size_t>(vectors.rows);
  const MatrixBlock own = vectors.part(0, first, rows, count);
  if (first > 0) add_matmul(target.part(0, first, first, count), vectors.part(0, 0, rows, first), CblasTrans, own);
  update_triangle(target.part(first, first, count, count), own, CblasTrans);
}

// LAPACK is column-major, so it sees our upper triangle as a lower one.
bool cholesky(const MatrixBlock& matrix) {
  static auto* const spotrf =
      openblas().function<void(const char*, const blasint*, float*, const blasint*, blasint*)>("spotrf_");
  const blasint size = dimension(matrix.rows);
  const blasint stride = dimension(matrix.stride);
  blasint status = 0;
  spotrf("L", &size, matrix.data, &stride, &status);
  return status == 0;
}

void divide_by_factored(const MatrixBlock& rows, const MatrixBlock& factor) {
  static auto* const strsm = openblas().function<decltype(cblas_strsm)>("cblas_strsm");
  for (const CBLAS_TRANSPOSE form : {CblasNoTrans, CblasTrans}) {
    strsm(CblasRowMajor, CblasRight, CblasUpper, form, CblasNonUnit, dimension(rows.rows), dimension(rows.columns), 1,
          factor.data, dimension(factor.stride), rows.data, dimension(rows.stride));
  }
}

}  // namespace onnxquant
