#include "model/tensor/small_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace onnxquant {
namespace {

struct Layout {
  ElementType type;
  unsigned mantissa_bits;
  int bias;
  std::uint32_t largest;  // The bits of the largest finite value.
  bool has_infinity;      // If true, the bits of infinity are `largest + 1`.
  std::uint32_t nan;      // The bits of NaN. If that is the sign bit alone, the type has no negative zero.
};

constexpr auto layouts = std::to_array<Layout>({
    {ElementType::float16, 10, 15, 0x7BFF, true, 0x7E00},
    {ElementType::bfloat16, 7, 127, 0x7F7F, true, 0x7FC0},
    {ElementType::float8e4m3fn, 3, 7, 0x7E, false, 0x7F},
    {ElementType::float8e4m3fnuz, 3, 8, 0x7F, false, 0x80},
    {ElementType::float8e5m2, 2, 15, 0x7B, true, 0x7E},
    {ElementType::float8e5m2fnuz, 2, 16, 0x7F, false, 0x80},
    {ElementType::float4e2m1, 1, 1, 0x7, false, 0x7},
});

// float8e8m0 is a bare exponent, with neither sign nor zero.
constexpr int e8m0_bias = 127;
constexpr std::uint32_t e8m0_nan = 0xFF;

const Layout& layout_of(ElementType type) {
  const auto* const found = std::ranges::find(layouts, type, &Layout::type);
  if (found == layouts.end()) fail("{} is not a small floating-point type.", name_of(type));
  return *found;
}

std::uint32_t sign_bit(ElementType type) { return 1U << (traits(type).bits - 1); }

}  // namespace

double decode_small_float(ElementType type, std::uint32_t bits) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  if (type == ElementType::float8e8m0) {
    return bits == e8m0_nan ? nan : std::ldexp(1.0, static_cast<int>(bits) - e8m0_bias);
  }
  const Layout& layout = layout_of(type);
  const std::uint32_t magnitude = bits & (sign_bit(type) - 1);
  const double sign = bits == magnitude ? 1 : -1;
  if (layout.has_infinity && magnitude == layout.largest + 1) return sign * std::numeric_limits<double>::infinity();
  if (magnitude > layout.largest || (bits == layout.nan && magnitude == 0)) return nan;

  // A subnormal has the exponent of the first normal numbers, without their leading one.
  const std::uint32_t exponent = std::max(magnitude >> layout.mantissa_bits, 1U);
  const std::uint32_t significand = magnitude - ((exponent - 1) << layout.mantissa_bits);
  return sign *
         std::ldexp(significand, static_cast<int>(exponent) - layout.bias - static_cast<int>(layout.mantissa_bits));
}

std::uint32_t encode_small_float(ElementType type, double value) {
  if (type == ElementType::float8e8m0) {
    if (std::isnan(value)) return e8m0_nan;
    return static_cast<std::uint32_t>(std::clamp(std::round(std::log2(std::abs(value))) + e8m0_bias, 0.0, 254.0));
  }
  const Layout& layout = layout_of(type);
  if (std::isnan(value)) return layout.nan;

  std::uint32_t magnitude = layout.largest + (layout.has_infinity ? 1 : 0);
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - layout.bias);
    const double significand =
        std::nearbyint(std::ldexp(std::abs(value), static_cast<int>(layout.mantissa_bits) - exponent));
    // A significand that rounds up to the next power of two carries into the exponent by itself.
    const double bits = std::ldexp(exponent + layout.bias - 1, static_cast<int>(layout.mantissa_bits)) + significand;
    magnitude = static_cast<std::uint32_t>(std::min<double>(bits, layout.largest));
  }
  const bool signless_zero = magnitude == 0 && layout.nan == sign_bit(type);
  return std::signbit(value) && !signless_zero ? magnitude | sign_bit(type) : magnitude;
}

double largest_float(ElementType type) {
  if (type == ElementType::float64) return std::numeric_limits<double>::max();
  if (type == ElementType::float32) return std::numeric_limits<float>::max();
  return decode_small_float(type, type == ElementType::float8e8m0 ? e8m0_nan - 1 : layout_of(type).largest);
}

}  // namespace onnxquant
