#include "model/tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

#include "base/error.h"
#include "base/wide_loops.h"
#include "model/tensor/small_float.h"

namespace onnxquant {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor data is used as ONNX stores it");

// Returns the bits of element `index`, where each element is `width` bits wide. Narrow ones fill a byte low bits first.
std::uint64_t bits_at(std::span<const std::byte> bytes, unsigned width, std::size_t index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[index * width / 8], (width + 7) / 8);
  return width >= 8 ? bits : bits >> (index * width % 8) & ((1U << width) - 1);
}

template <typename Values, typename Encode>
Tensor pack(ElementType type, Shape shape, const Values& values, const Encode& encode) {
  const unsigned width = traits(type).bits;
  std::vector<std::byte> bytes(byte_count(type, values.size()));
  for (std::size_t index = 0; index < values.size(); ++index) {
    const auto bits = static_cast<std::uint64_t>(encode(values[index]));
    if (width >= 8) {
      std::memcpy(&bytes[index * width / 8], &bits, width / 8);
    } else {
      bytes[index * width / 8] |= static_cast<std::byte>((bits & ((1U << width) - 1)) << (index * width % 8));
    }
  }
  return {type, std::move(shape), Buffer::own(std::move(bytes))};
}

template <typename To, typename From>
std::vector<To> cast_all(std::span<const From> values) {
  std::vector<To> result(values.size());
  std::ranges::transform(values, result.begin(), [](From value) { return static_cast<To>(value); });
  return result;
}

template <typename Stored>
std::span<const Stored> stored_as(const Tensor& tensor) {
  return {reinterpret_cast<const Stored*>(tensor.data().bytes().data()), tensor.data().size() / sizeof(Stored)};
}

template <typename Real>
std::vector<Real> decode_small_floats(const Tensor& tensor) {
  const unsigned width = traits(tensor.type()).bits;
  const auto decode = [&](std::uint64_t bits) {
    return static_cast<Real>(decode_small_float(tensor.type(), static_cast<std::uint32_t>(bits)));
  };
  // If there are at least as many elements as bit patterns, a table decodes each pattern only once.
  std::vector<Real> known(tensor.size() >> width == 0 ? 0 : std::size_t{1} << width);
  for (std::size_t bits = 0; bits < known.size(); ++bits) known[bits] = decode(bits);

  std::vector<Real> result(tensor.size());
  for (std::size_t index = 0; index < result.size(); ++index) {
    const std::uint64_t bits = bits_at(tensor.data().bytes(), width, index);
    result[index] = known.empty() ? decode(bits) : known[bits];
  }
  return result;
}

template <typename Real>
std::vector<Real> to_reals(const Tensor& tensor) {
  using enum ElementType;
  const ElementType type = tensor.type();
  if (type == float32 || type == complex64) return cast_all<Real>(stored_as<float>(tensor));
  if (type == float64 || type == complex128) return cast_all<Real>(stored_as<double>(tensor));
  if (type == int8) return cast_all<Real>(tensor.values<std::int8_t>());
  if (type == uint8) return cast_all<Real>(tensor.values<std::uint8_t>());
  if (type == uint64) return cast_all<Real>(tensor.values<std::uint64_t>());
  if (is_floating(type)) return decode_small_floats<Real>(tensor);
  return cast_all<Real, std::int64_t>(to_integers(tensor));
}

bool holds_integers(ElementType type) { return is_integer(type) || type == ElementType::boolean; }

std::int64_t saturate(double value, ElementType type) {
  if (!(value > static_cast<double>(lowest_integer(type)))) return lowest_integer(type);
  if (value >= static_cast<double>(highest_integer(type))) return highest_integer(type);
  return std::llrint(value);
}

bool fits(double value, ElementType type) {
  if (!holds_integers(type)) return !std::isfinite(value) || std::abs(value) <= largest_float(type);
  return value == std::trunc(value) && value >= static_cast<double>(lowest_integer(type)) &&
         value < static_cast<double>(highest_integer(type)) + 1;
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) { return to_reals<double>(tensor); }
std::vector<float> to_floats(const Tensor& tensor) { return to_reals<float>(tensor); }

std::vector<std::int64_t> to_integers(const Tensor& tensor) {
  if (!holds_integers(tensor.type())) fail("a tensor is {} where integers are needed.", name_of(tensor.type()));
  const unsigned width = traits(tensor.type()).bits;
  const std::uint64_t sign = is_signed(tensor.type()) ? std::uint64_t{1} << (width - 1) : 0;
  std::vector<std::int64_t> result(tensor.size());
  for (std::size_t index = 0; index < result.size(); ++index) {
    result[index] = static_cast<std::int64_t>((bits_at(tensor.data().bytes(), width, index) ^ sign) - sign);
  }
  return result;
}

Tensor from_doubles(ElementType type, Shape shape, std::span<const double> values) {
  using enum ElementType;
  if (type == float32 || type == complex64) return {type, std::move(shape), Buffer::own(cast_all<float>(values))};
  if (type == float64 || type == complex128) return {type, std::move(shape), Buffer::own(cast_all<double>(values))};
  if (holds_integers(type)) {
    return pack(type, std::move(shape), values, [&](double value) { return saturate(value, type); });
  }
  return pack(type, std::move(shape), values, [&](double value) { return encode_small_float(type, value); });
}

Tensor from_integers(ElementType type, Shape shape, std::span<const std::int64_t> values) {
  if (!holds_integers(type)) fail("{} is not an integer type.", name_of(type));
  return pack(type, std::move(shape), values, std::identity{});
}

Tensor convert(const Tensor& tensor, ElementType type) {
  const ElementType from = tensor.type();
  if (from == type) return tensor;
  const auto is_real = [](ElementType candidate) { return is_floating(candidate) || holds_integers(candidate); };
  const bool complex = traits(from).kind == NumberKind::complex && traits(type).kind == NumberKind::complex;
  if (!complex && !(is_real(from) && is_real(type))) fail("{} cannot become {}.", name_of(from), name_of(type));

  const std::vector<double> values = to_doubles(tensor);
  const ElementType part = type == ElementType::complex64 ? ElementType::float32 : ElementType::float64;
  for (const double value : values) {
    if (!fits(value, complex ? part : type))
      fail("the {} value {} does not fit {}.", name_of(from), value, name_of(type));
  }
  // Doubles would round the largest integers.
  if (holds_integers(from) && holds_integers(type)) return from_integers(type, tensor.shape(), to_integers(tensor));
  return from_doubles(type, tensor.shape(), values);
}

Tensor spilled(const Tensor& tensor, SpillFile& file) {
  return tensor.data().size() == 0 ? tensor : Tensor(tensor.type(), tensor.shape(), file.spill(tensor.data()));
}

Tensor transposed(const Tensor& matrix) {
  const Shape shape{matrix.shape().at(1), matrix.shape().at(0)};
  const auto rows = static_cast<std::size_t>(shape[1]);
  const auto columns = static_cast<std::size_t>(shape[0]);
  const unsigned width = traits(matrix.type()).bits;
  return pack(matrix.type(), shape, std::views::iota(std::size_t{0}, matrix.size()), [&](std::size_t at) {
    return bits_at(matrix.data().bytes(), width, (at % rows * columns) + (at / rows));
  });
}

ONNXQUANT_WIDE_LOOPS bool has_value_below(const Tensor& tensor, float limit) {
  std::uint32_t found = 0;  // No early exit, so that the compiler vectorizes the loop.
  for (const float value : tensor.values<float>()) found |= static_cast<std::uint32_t>(value < limit);
  return found != 0;
}

ONNXQUANT_WIDE_LOOPS bool all_finite(const Tensor& tensor) {
  constexpr std::uint32_t exponent = 0x7F800000;
  std::uint32_t found = 0;
  for (const float value : tensor.values<float>()) {
    found |= static_cast<std::uint32_t>((std::bit_cast<std::uint32_t>(value) & exponent) == exponent);
  }
  return found == 0;
}

}  // namespace onnxquant
