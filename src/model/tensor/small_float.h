#pragma once

#include "model/tensor/element_type.h"

// The floating-point types of 16 bits and fewer.
namespace onnxquant {

double decode_small_float(ElementType type, std::uint32_t code);

/// Rounds to the nearest value, ties to even. A finite value beyond the type's range saturates, and so does an
/// infinite one where the type has no infinity.
std::uint32_t encode_small_float(ElementType type, double value);

/// The largest finite value of any floating-point type.
double largest_float(ElementType type);

}  // namespace onnxquant
