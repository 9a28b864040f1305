#include "quant/formats/format.h"

#include <algorithm>
#include <cmath>

#include "model/tensor/small_float.h"

namespace onnxquant {

bool is_quantized_type(ElementType type) {
  return type == ElementType::float8e4m3fn || (is_integer(type) && traits(type).bits >= 4 && traits(type).bits <= 16);
}

Format make_format(ElementType type, bool symmetric, bool reduced) {
  if (is_floating(type)) {
    const auto largest = static_cast<std::int32_t>(largest_float(type));
    return {.type = type, .low = -largest, .high = largest, .symmetric = true};
  }
  const int dropped = reduced ? 1 : 0;
  return {.type = type,
          .low = static_cast<std::int32_t>((lowest_integer(type) >> dropped) + (symmetric ? 1 : 0)),
          .high = static_cast<std::int32_t>(highest_integer(type) >> dropped),
          .symmetric = symmetric};
}

Encoding encode_range(Range range, const Format& format, float min_scale) {
  // A bias's scale is the product of two scales, and must still be a normal float.
  constexpr double smallest_scale = 0x1p-60;
  const double low = std::min(range.low, 0.0F);
  const double high = range.low == 0 && range.high == 0 ? 1 : std::max(range.high, 0.0F);
  const double width = format.symmetric ? 2 * std::max(-low, high) : high - low;
  const auto scale = static_cast<float>(
      std::max({width / (format.high - format.low), static_cast<double>(min_scale), smallest_scale}));
  if (format.symmetric) return {.scale = scale, .zero_point = (format.low + format.high) / 2};
  const auto zero_point = static_cast<std::int32_t>(format.low - std::llrint(low / scale));
  return {.scale = scale, .zero_point = std::min(zero_point, format.high)};
}

}  // namespace onnxquant
