#include "statistics/products.h"

#include <algorithm>
#include <array>
#include <vector>

// clang-format off
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "statistics/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxquant::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::FixedTag<float, hn::MaxLanes(hn::ScalableTag<float>())>;

// A tile of sums fits the registers, a panel of the right side the first cache, and a block of the left the second.
constexpr std::size_t lanes = hn::MaxLanes(Floats());
constexpr std::size_t tile_rows = lanes >= 16 ? 12 : 6;
constexpr std::size_t tile_columns = 2 * lanes;
constexpr std::size_t block_depth = 192;
constexpr std::size_t block_rows = 480;
constexpr std::size_t block_columns = 2048;

// Copies rows [first, first + count) at depths [start, start + depth), in panels of `Width` rows that end in zeros.
template <std::size_t Width>
void pack(const MatrixView& matrix, std::size_t first, std::size_t count, std::size_t start, std::size_t depth,
          float* HWY_RESTRICT packed) {
  for (std::size_t panel = 0; panel < count; panel += Width, packed += Width * depth) {
    const std::size_t rows = std::min(Width, count - panel);
    const float* corner = matrix.data + ((first + panel) * matrix.row_stride) + (start * matrix.column_stride);
    if (rows < Width) std::fill_n(packed, Width * depth, 0.0F);
    for (std::size_t at = 0; at < depth && matrix.row_stride == 1; ++at)
      std::copy_n(corner + (at * matrix.column_stride), rows, packed + (at * Width));
    for (std::size_t row = 0; row < rows && matrix.row_stride != 1; ++row) {
      for (std::size_t at = 0; at < depth; ++at)
        packed[(at * Width) + row] = corner[(row * matrix.row_stride) + (at * matrix.column_stride)];
    }
  }
}

void add_tile(const float* left, const float* right, std::size_t depth, float factor, float* target, std::size_t stride,
              std::size_t rows, std::size_t columns) {
  const Floats floats;
  std::array<hn::Vec<Floats>, 2 * tile_rows> sums;
  HWY_UNROLL(24)
  for (auto& sum : sums) sum = hn::Zero(floats);
  for (std::size_t at = 0; at < depth; ++at, left += tile_rows, right += tile_columns) {
    const auto first = hn::Load(floats, right);
    const auto second = hn::Load(floats, right + lanes);
    HWY_UNROLL(12)
    for (std::size_t row = 0; row < tile_rows; ++row) {
      const auto value = hn::Set(floats, left[row]);
      sums[2 * row] = hn::MulAdd(value, first, sums[2 * row]);
      sums[(2 * row) + 1] = hn::MulAdd(value, second, sums[(2 * row) + 1]);
    }
  }
  HWY_ALIGN std::array<float, tile_rows * tile_columns> tile;
  HWY_UNROLL(24)
  for (std::size_t at = 0; at < sums.size(); ++at)
    hn::Store(hn::Mul(sums[at], hn::Set(floats, factor)), floats, &tile[at * lanes]);
  for (std::size_t row = 0; row < rows; ++row, target += stride) {
    std::size_t column = 0;
    for (; column + lanes <= columns; column += lanes) {
      hn::StoreU(hn::Add(hn::LoadU(floats, target + column), hn::Load(floats, &tile[(row * tile_columns) + column])),
                 floats, target + column);
    }
    for (; column < columns; ++column) target[column] += tile[(row * tile_columns) + column];
  }
}

void vector_product(float* target, std::size_t stride, float factor, const MatrixView& left, const MatrixView& right,
                    Part part) {
  thread_local const auto packed_left = hwy::AllocateAligned<float>(block_rows * block_depth);
  thread_local const auto packed_right = hwy::AllocateAligned<float>(block_columns * block_depth);
  for (std::size_t first_column = 0; first_column < right.columns; first_column += block_columns) {
    const std::size_t columns = std::min(block_columns, right.columns - first_column);
    const std::size_t all_rows = part == Part::whole ? left.rows : std::min(left.rows, first_column + columns);
    for (std::size_t start = 0; start < left.columns; start += block_depth) {
      const std::size_t depth = std::min(block_depth, left.columns - start);
      pack<tile_columns>(right.transposed(), first_column, columns, start, depth, packed_right.get());
      for (std::size_t first_row = 0; first_row < all_rows; first_row += block_rows) {
        const std::size_t rows = std::min(block_rows, all_rows - first_row);
        pack<tile_rows>(left, first_row, rows, start, depth, packed_left.get());
        for (std::size_t column = 0; column < columns; column += tile_columns) {
          for (std::size_t row = 0;
               row < rows && (part == Part::whole || first_row + row < first_column + column + tile_columns);
               row += tile_rows) {
            add_tile(&packed_left[row * depth], &packed_right[column * depth], depth, factor,
                     target + ((first_row + row) * stride) + first_column + column, stride,
                     std::min(tile_rows, rows - row), std::min(tile_columns, columns - column));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace onnxquant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxquant {

HWY_EXPORT(vector_product);

void add_product(float* target, std::size_t target_stride, float factor, const MatrixView& left,
                 const MatrixView& right, Part part) {
  HWY_DYNAMIC_DISPATCH(vector_product)(target, target_stride, factor, left, right, part);
}

}  // namespace onnxquant
#endif
