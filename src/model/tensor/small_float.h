#pragma once

#include "model/tensor/element_type.h"

// Conversions between doubles and the bits of the floating-point types that are at most 16 bits wide.
namespace onnxquant {

double decode_small_float(ElementType type, std::uint32_t bits);

/// Returns the bits of the nearest value, with ties to even. A finite value beyond the type's range saturates, and so
/// does an infinite one if the type has no infinity.
std::uint32_t encode_small_float(ElementType type, double value);

/// Returns the largest finite value of `type`, which may also be float32 or float64.
double largest_float(ElementType type);

}  // namespace onnxquant
