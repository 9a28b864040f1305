#pragma once

#include "model/tensor/element_type.h"

namespace onnxquant {

/// How real numbers are stored: real = (code - zero_point) * scale, with codes from `low` to `high`.
struct Format {
  ElementType type = ElementType::uint8;
  std::int32_t low = 0;
  std::int32_t high = 255;
  /// The zero point is the middle code, which is 0 for a signed type.
  bool symmetric = false;

  bool operator==(const Format&) const = default;
};

/// Whether tensors can be quantized to `type`: integers of 4, 8 or 16 bits, and float8 E4M3FN.
bool is_quantized_type(ElementType type);

/// Float8 is always symmetric, and its bounds are its largest values.
/// `reduced` uses one bit less. A symmetric format leaves out the lowest code, which has no positive partner.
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

/// The finest encoding that spans `range` and holds zero exactly, with a scale of at least `min_scale`.
/// A range of nothing but zero is taken as [0, 1].
Encoding encode_range(Range range, const Format& format, float min_scale = 0);

}  // namespace onnxquant
