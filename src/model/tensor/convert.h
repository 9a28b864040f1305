#pragma once

#include "model/tensor/tensor.h"

// Between tensors of any type of numbers and plain vectors. A complex element counts as two numbers.
namespace onnxquant {

std::vector<double> to_doubles(const Tensor& tensor);
std::vector<float> to_floats(const Tensor& tensor);

/// For integer and bool tensors.
std::vector<std::int64_t> to_integers(const Tensor& tensor);

/// Rounds to the nearest value of `type`, and saturates.
Tensor from_doubles(ElementType type, Shape shape, std::span<const double> values);

/// For integer and bool types; keeps the low bits of each value.
Tensor from_integers(ElementType type, Shape shape, std::span<const std::int64_t> values);

/// `tensor` as `type`. Floats may round; a value that would overflow, or lose its fraction, is an error.
Tensor convert(const Tensor& tensor, ElementType type);

/// For a float32 tensor. Rounds to the nearest value, and beyond float16's range to infinity.
Tensor to_float16(const Tensor& tensor);

/// For a matrix of numbers.
Tensor transposed(const Tensor& matrix);

/// Whether a float32 tensor holds neither NaN nor infinity.
bool all_finite(const Tensor& tensor);

}  // namespace onnxquant
