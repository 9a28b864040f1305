#pragma once

#include "model/tensor/tensor.h"

namespace onnxquant {

/// Weights of 2, 4 or 8 bits, with a scale for each run of `block_size` along the axis that is summed over.
struct BlockFormat {
  ElementType type = ElementType::int4;  ///< Its sign matters only to Q/DQ nodes, since MatMulNBits stores none.
  std::size_t block_size = 32;
  bool symmetric = false;  ///< Whether all zero points lie in the middle of the range, and so are not stored.
  /// So many of the first outputs have the format `wide_part` instead. Tokenizers number their tokens from the most
  /// frequent on, so a small part of a vocabulary's matrix causes most of its harm.
  std::size_t wide_outputs = 0;

  [[nodiscard]] unsigned bits() const { return traits(type).bits; }
  [[nodiscard]] std::uint8_t highest() const { return static_cast<std::uint8_t>((1U << bits()) - 1); }
  [[nodiscard]] std::uint8_t middle() const { return static_cast<std::uint8_t>(1U << (bits() - 1)); }
  [[nodiscard]] std::size_t blocks(std::size_t inputs) const { return (inputs + block_size - 1) / block_size; }
  [[nodiscard]] BlockFormat wide_part() const {
    return {is_signed(type) ? ElementType::int8 : ElementType::uint8, 32, true};
  }
  /// Whether ONNX Runtime has kernels for it.
  [[nodiscard]] bool is_supported() const;

  auto operator<=>(const BlockFormat&) const = default;
};

/// Formats as in `int4 in blocks of 32`.
std::string to_string(const BlockFormat& format);

/// A quantized matrix, in the layout of MatMulNBits and GatherBlockQuantized. Narrow numbers share a byte, the first
/// in its lowest bits. real weight = (value - zero_point) * scale * input_factor
struct BlockWeight {
  BlockFormat format;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  Tensor values;       ///< It is uint8 (outputs, blocks, bytes of a block). The last block is padded.
  Tensor scales;       ///< It is (outputs, blocks), in the type that the model computes in.
  Tensor zero_points;  ///< It is uint8 (outputs, bytes), with each row padded to whole bytes. Empty if symmetric.
  /// The factors of activation-aware scaling, by which the graph multiplies the matrix's input. It may be empty.
  Tensor input_factors;
  /// Whether the scales have at most `scale_codes` different values, so that a byte can stand for each.
  bool has_coded_scales = false;
  /// It holds one weight, of the format's `wide_outputs`, if there are any. All else here is about the outputs after
  /// those.
  std::vector<BlockWeight> front;
};

inline constexpr std::size_t scale_codes = 256;

/// The shapes of a `BlockWeight`'s tensors.
struct BlockShapes {
  BlockShapes(const BlockFormat& format, std::size_t inputs, std::size_t outputs);

  /// Returns the size of the three tensors.
  [[nodiscard]] std::uint64_t bytes(ElementType scale_type) const;

  Shape values;
  Shape scales;
  Shape zero_points;
};

/// Some outputs of a quantized matrix, with a number in each element. Each vector has a column for each output.
struct UnpackedBlocks {
  std::vector<std::uint8_t> values;  ///< It has a row for each input.
  std::vector<float> scales;         ///< This and the next have a row for each block.
  std::vector<std::uint8_t> zero_points;
};

/// Packs a matrix, some outputs at a time.
class BlockPacker {
 public:
  BlockPacker(const BlockFormat& format, std::size_t inputs, std::size_t outputs);

  /// Several threads may add different outputs at once.
  void add(std::size_t first, const UnpackedBlocks& part);

  BlockWeight finish(ElementType scale_type) &&;

 private:
  BlockWeight weight_;
  BlockShapes shapes_;
  std::vector<std::uint8_t> values_;
  std::vector<float> scales_;
  std::vector<std::uint8_t> zero_points_;
};

/// Returns uint8 for coded scales, float16 for float32 scales that all are float16 numbers, and else their own type.
ElementType stored_scale_type(const BlockWeight& weight);

/// Returns the size of its tensors in a model, without the input factors.
std::uint64_t stored_bytes(const BlockWeight& weight);

UnpackedBlocks unpack_outputs(const BlockWeight& weight, std::size_t first, std::size_t count);

/// Returns the real weights of `count` outputs from `first` on, with a row for each input. It counts the `front` too.
std::vector<float> restore_outputs(const BlockWeight& weight, std::size_t first, std::size_t count);

}  // namespace onnxquant
