#pragma once

#include "quant/formats/quantizer.h"

// These functions take float32 tensors of finite values. Without an axis, there is one range or encoding. With an axis,
// there is one for each index along it or, given a block size, for each block along it at each position of the others.

namespace onnxquant {

/// Returns the shape of the scale and zero point tensors.
Shape parameter_shape(const Shape& shape, std::optional<std::size_t> axis, std::size_t block_size = 0);

/// Returns the range of the values under each scale, widened to include zero.
std::vector<Range> value_ranges(const Tensor& tensor, std::optional<std::size_t> axis, std::size_t block_size = 0);

/// Quantizes a constant, and applies the quantizer's rounding offsets if it has any.
Tensor quantize_weight(const Tensor& tensor, const Quantizer& quantizer);

/// Computes DequantizeLinear for a quantized tensor of any type.
Tensor dequantize_tensor(const Tensor& quantized, std::span<const Encoding> encodings, std::optional<std::size_t> axis,
                         std::size_t block_size = 0);

/// Returns the float values that a constant has after its quantizer.
inline Tensor rounded_weight(const Tensor& tensor, const Quantizer& quantizer) {
  return dequantize_tensor(quantize_weight(tensor, quantizer), quantizer.encodings, quantizer.axis,
                           quantizer.block_size);
}

/// Replaces each value by what QuantizeLinear and then DequantizeLinear make of it. The values need not be finite.
void round_in_place(std::span<float> values, Format format, Encoding encoding);

/// Computes QuantizeLinear, and clamps the result to the format's bounds.
Tensor quantize_tensor(const Tensor& tensor, const Format& format, std::span<const Encoding> encodings,
                       std::optional<std::size_t> axis, std::size_t block_size = 0);

}  // namespace onnxquant
