#pragma once

#include "model/tensor/tensor.h"
#include "quant/formats/format.h"

namespace onnxquant {

/// A place where a tensor is quantized. If `node` is set, only that input of that node reads the quantized tensor.
/// Otherwise the tensor is quantized where it is defined, for all its readers.
struct Site {
  std::string tensor;
  std::string node;
  std::size_t input = 0;

  auto operator<=>(const Site&) const = default;
};

/// One set of scales and zero points. Tensors that must share them are sites of one quantizer.
struct Quantizer {
  Format format;
  std::optional<std::size_t> axis;  ///< Set for a weight that has a scale for each channel, or for each block.
  std::size_t block_size = 0;       ///< If it is not 0, there is a scale for each block of this length along `axis`.
  std::vector<Site> sites;
  std::string reason;  ///< An explanation for whoever reads the plan. The program never acts on it.
  bool enabled = true;
  bool is_weight = false;  ///< Whether it is for the weight of a weighted node. Plan files do not keep this.
  /// Whether its weight is also an embedding table, and so must keep the same values. Plan files do not keep this.
  bool is_tied = false;
  /// If it is set, the pairs of weights along this axis are limited too; see weight_pairs.h. That only decides the
  /// scales and the rounding, so plan files do not keep it.
  std::optional<std::size_t> paired_axis;
  /// The activations whose values the range must span. It is empty for a constant, whose values are at hand.
  std::vector<std::string> observed;
  /// One encoding, or one for each channel or block. `encode` fills them in, unless the target has dictated them.
  std::vector<Encoding> encodings;
  /// For a weight that GPTQ has rounded, the int8 number of steps by which each value differs from nearest rounding.
  Tensor rounding_offsets;

  bool operator==(const Quantizer&) const = default;
};

/// Whether Cast and Mul can restore the quantizer's weight. Older runtimes cast no 4-bit values.
inline bool can_be_folded(const Quantizer& quantizer) {
  return is_integer(quantizer.format.type) && traits(quantizer.format.type).bits >= 8;
}

}  // namespace onnxquant
