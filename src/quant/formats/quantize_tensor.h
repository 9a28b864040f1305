#pragma once

#include "quant/formats/quantizer.h"

// For float32 tensors of finite values. Without an axis there is one range or encoding. With one, there is one for
// each index along it; or, with a block size, one for each block along it at each position of the other axes.

namespace onnxquant {

/// The shape of the scales.
Shape parameter_shape(const Shape& shape, std::optional<std::size_t> axis, std::size_t block_size = 0);

/// Each range includes zero.
std::vector<Range> value_ranges(const Tensor& tensor, std::optional<std::size_t> axis, std::size_t block_size = 0);

/// The codes of a constant, with the quantizer's nudges.
Tensor quantize_weight(const Tensor& tensor, const Quantizer& quantizer);

/// What DequantizeLinear gives for codes of any type.
Tensor dequantize_tensor(const Tensor& codes, std::span<const Encoding> encodings, std::optional<std::size_t> axis,
                         std::size_t block_size = 0);

/// The codes that QuantizeLinear gives, held within the format's bounds.
Tensor quantize_tensor(const Tensor& tensor, const Format& format, std::span<const Encoding> encodings,
                       std::optional<std::size_t> axis, std::size_t block_size = 0);

}  // namespace onnxquant
