#pragma once

#include "data/tensors/byte_source.h"
#include "model/tensor/tensor.h"

namespace onnxquant {

/// An array in NumPy's .npy format, whose data is read on demand. Pickled and structured arrays are refused.
class NpyArray {
 public:
  explicit NpyArray(std::unique_ptr<ByteSource> source);

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  Tensor read_all();
  /// Reads `array[first : first + count]`. A Fortran-order array has no contiguous rows, so it is kept in memory whole.
  Tensor read_rows(std::size_t first, std::size_t count);

 private:
  void parse_header(std::string_view header);
  void parse_type(std::string_view description);
  std::string read_elements(std::size_t first, std::size_t count);
  [[nodiscard]] Tensor decode(std::string bytes, Shape shape) const;

  std::unique_ptr<ByteSource> source_;
  std::uint64_t data_offset_ = 0;
  Shape shape_;
  ElementType type_ = ElementType::undefined;
  std::size_t item_bytes_ = 0;
  std::size_t word_bytes_ = 0;  // The unit of byte swapping: a character, half a complex number, or a whole item.
  bool big_endian_ = false;
  bool fortran_order_ = false;
  std::optional<std::string> row_major_;
};

std::map<std::string, NpyArray> open_npz(const std::filesystem::path& path);

/// Serializes `feed` as an .npz file with one array for each name. Types that NumPy lacks are written as float32.
std::string npz_bytes(const Feed& feed);

/// Whether a file was written by `npz_bytes`, which signs it in the archive's comment.
bool is_own_npz(const std::filesystem::path& path);

}  // namespace onnxquant
