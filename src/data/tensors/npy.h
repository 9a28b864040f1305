#pragma once

#include "data/tensors/byte_source.h"
#include "model/tensor/tensor.h"

namespace onnxquant {

/// An array in NumPy's .npy format, of which only the header has been read. Pickled and structured arrays are refused.
class NpyArray {
 public:
  explicit NpyArray(std::unique_ptr<ByteSource> source);

  [[nodiscard]] const Shape& shape() const { return shape_; }

  Tensor read_all();
  /// `array[first : first + count]`. An array in Fortran order has no rows to stream, and is kept in memory.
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
  std::size_t word_bytes_ = 0;  // Of a character, of a complex number's part, or of the whole item.
  bool big_endian_ = false;
  bool fortran_order_ = false;
  std::optional<std::string> row_major_;
};

/// The arrays of an .npz file, by name.
std::map<std::string, NpyArray> open_npz(const std::filesystem::path& path);

/// The bytes of an .npz file with an array under each name. Types that NumPy lacks are written as float32.
std::string npz_bytes(const Feed& feed);

}  // namespace onnxquant
