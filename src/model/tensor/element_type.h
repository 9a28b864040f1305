#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace onnxquant {

/// ONNX's element types, with the numeric values of `TensorProto::DataType`.
enum class ElementType : std::int32_t {
  undefined,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
};

enum class NumberKind { none, floating, signed_integer, unsigned_integer, boolean, complex };

struct ElementTraits {
  std::string_view name;
  unsigned bits;  ///< The width of one element, or 0 for strings.
  NumberKind kind;
};

/// Looks up a type's traits. A value that ONNX does not define gets the traits of `undefined`.
const ElementTraits& traits(ElementType type);

/// Parses a type name from `traits`, or ONNX's `float` or `double`, in any letter case.
std::optional<ElementType> parse_element_type(std::string_view name);

inline std::string_view name_of(ElementType type) { return traits(type).name; }
inline bool is_floating(ElementType type) { return traits(type).kind == NumberKind::floating; }
inline bool is_signed(ElementType type) { return traits(type).kind == NumberKind::signed_integer; }
inline bool is_integer(ElementType type) {
  return is_signed(type) || traits(type).kind == NumberKind::unsigned_integer;
}

/// These return the bounds of an integer type or of bool. The upper bound of uint64 is capped at that of int64.
std::int64_t lowest_integer(ElementType type);
std::int64_t highest_integer(ElementType type);

template <typename T>
consteval ElementType element_type_of() {
  if (std::is_same_v<T, float>) return ElementType::float32;
  if (std::is_same_v<T, double>) return ElementType::float64;
  if (std::is_same_v<T, std::uint8_t>) return ElementType::uint8;
  if (std::is_same_v<T, std::int8_t>) return ElementType::int8;
  if (std::is_same_v<T, std::uint16_t>) return ElementType::uint16;
  if (std::is_same_v<T, std::int16_t>) return ElementType::int16;
  if (std::is_same_v<T, std::uint32_t>) return ElementType::uint32;
  if (std::is_same_v<T, std::int32_t>) return ElementType::int32;
  if (std::is_same_v<T, std::uint64_t>) return ElementType::uint64;
  if (std::is_same_v<T, std::int64_t>) return ElementType::int64;
  return ElementType::undefined;
}

}  // namespace onnxquant
