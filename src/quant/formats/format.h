#pragma once

#include "model/tensor/element_type.h"

namespace onnxquant {

/// A quantized number format: real = (q - zero_point) * scale, for quantized values q from `low` to `high`.
struct Format {
  ElementType type = ElementType::uint8;
  std::int32_t low = 0;
  std::int32_t high = 255;
  /// Whether the zero point is fixed at the middle of the range, which is 0 for a signed type.
  bool symmetric = false;

  bool operator==(const Format&) const = default;
};

/// Whether tensors can be quantized to `type`: integers of 4, 8 or 16 bits, and float8 E4M3FN.
bool is_quantized_type(ElementType type);

/// Whether the format's values are integers of 8 bits.
inline bool has_bytes(const Format& format) { return is_integer(format.type) && traits(format.type).bits == 8; }

/// Returns the format of `type`. `reduced` uses one bit less. A symmetric format leaves out the lowest value, which has
/// no positive counterpart. Float8 is always symmetric, and its bounds are its largest finite values.
Format make_format(ElementType type, bool symmetric, bool reduced = false);

struct Range {
  float low = 0;
  float high = 0;

  bool operator==(const Range&) const = default;
};

struct Encoding {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const Encoding&) const = default;
};

/// Returns the finest encoding that spans `range` and represents zero exactly, with a scale of at least `min_scale`.
/// The range [0, 0] is treated as [0, 1].
Encoding encode_range(Range range, const Format& format, float min_scale = 0);

}  // namespace onnxquant
