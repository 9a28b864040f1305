#pragma once

#include "model/tensor/tensor.h"
#include "quant/formats/format.h"

namespace onnxquant {

/// Where a tensor is quantized. With a `node`, that is for one input of that node alone. Without one, it is where the
/// tensor is defined, and so for all its readers.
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
  std::string reason;  ///< An explanation for whoever reads the plan. No code goes by it.
  bool enabled = true;
  bool is_weight = false;  ///< Whether it is for the weight of a weighted node. Plan files do not keep this.
  /// The activations whose values the range must span. It is empty for a constant, whose values are at hand.
  std::vector<std::string> observed;
  /// One, or one for each channel or block. Empty until `encode` fills them in, unless the target dictates them.
  std::vector<Encoding> encodings;
  /// For a weight that GPTQ has rounded: how many steps each value lies from the nearest one, as int8.
  Tensor rounding_offsets;

  bool operator==(const Quantizer&) const = default;
};

}  // namespace onnxquant
