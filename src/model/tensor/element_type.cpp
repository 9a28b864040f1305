#include "model/tensor/element_type.h"

#include <algorithm>
#include <array>

#include "base/formatting/text.h"

namespace onnxquant {
namespace {

using enum NumberKind;

constexpr auto table = std::to_array<ElementTraits>({
    {"undefined", 0, none},
    {"float32", 32, floating},
    {"uint8", 8, unsigned_integer},
    {"int8", 8, signed_integer},
    {"uint16", 16, unsigned_integer},
    {"int16", 16, signed_integer},
    {"int32", 32, signed_integer},
    {"int64", 64, signed_integer},
    {"string", 0, none},
    {"bool", 8, boolean},
    {"float16", 16, floating},
    {"float64", 64, floating},
    {"uint32", 32, unsigned_integer},
    {"uint64", 64, unsigned_integer},
    {"complex64", 64, complex},
    {"complex128", 128, complex},
    {"bfloat16", 16, floating},
    {"float8e4m3fn", 8, floating},
    {"float8e4m3fnuz", 8, floating},
    {"float8e5m2", 8, floating},
    {"float8e5m2fnuz", 8, floating},
    {"uint4", 4, unsigned_integer},
    {"int4", 4, signed_integer},
    {"float4e2m1", 4, floating},
    {"float8e8m0", 8, floating},
    {"uint2", 2, unsigned_integer},
    {"int2", 2, signed_integer},
});

}  // namespace

const ElementTraits& traits(ElementType type) {
  const auto index = static_cast<std::size_t>(type);
  return table[index < table.size() ? index : 0];
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "float") return ElementType::float32;
  if (lower == "double") return ElementType::float64;
  for (std::size_t index = 1; index < table.size(); ++index) {
    if (table[index].name == lower) return static_cast<ElementType>(index);
  }
  return std::nullopt;
}

std::int64_t lowest_integer(ElementType type) { return is_signed(type) ? -highest_integer(type) - 1 : 0; }

std::int64_t highest_integer(ElementType type) {
  if (type == ElementType::boolean) return 1;
  const unsigned bits = std::min(traits(type).bits - (is_signed(type) ? 1U : 0U), 63U);
  return static_cast<std::int64_t>((std::uint64_t{1} << bits) - 1);
}

}  // namespace onnxquant
