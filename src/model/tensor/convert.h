#pragma once

#include "base/os/spill_file.h"
#include "model/tensor/tensor.h"

// Conversions between tensors of any numeric type and plain vectors. A complex element counts as two numbers.
namespace onnxquant {

std::vector<double> to_doubles(const Tensor& tensor);
std::vector<float> to_floats(const Tensor& tensor);

/// Returns the values of an integer or bool tensor. Fails for any other type.
std::vector<std::int64_t> to_integers(const Tensor& tensor);

/// Makes a tensor of `type`. Each value is rounded to the nearest one of that type, and saturates at its limits.
Tensor from_doubles(ElementType type, Shape shape, std::span<const double> values);

/// Makes a tensor of an integer or bool type from the low bits of each value.
Tensor from_integers(ElementType type, Shape shape, std::span<const std::int64_t> values);

/// Converts `tensor` to `type`. Floats may be rounded. Fails on a value that would overflow or lose its fraction.
Tensor convert(const Tensor& tensor, ElementType type);

/// Converts a float32 tensor to float16, rounding to nearest. Values beyond float16's range become infinite.
Tensor to_float16(const Tensor& tensor);

/// Whether a type is float16 or bfloat16.
inline bool is_half(ElementType type) { return type == ElementType::float16 || type == ElementType::bfloat16; }

/// Writes the elements of a float32, float16 or bfloat16 tensor from `first` on, as many as `target` has room for.
void read_floats(const Tensor& tensor, std::size_t first, std::span<float> target);

/// Returns a float16 or bfloat16 tensor as float32, and any other as it is.
Tensor widened(const Tensor& tensor);

/// Returns a tensor whose bytes lie in `file` instead of in memory.
Tensor spilled(const Tensor& tensor, SpillFile& file);

/// Transposes a matrix of any numeric type.
Tensor transposed(const Tensor& matrix);

/// Whether a float32 tensor holds neither NaN nor infinity.
bool all_finite(const Tensor& tensor);

/// Whether a float32 tensor holds a value below `limit`.
bool has_value_below(const Tensor& tensor, float limit);

}  // namespace onnxquant
