#include "quant/formats/quantize_tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/wide_loops.h"
#include "model/tensor/convert.h"
#include "model/tensor/small_float.h"
#include "runtime/statistics/kernels.h"

namespace onnxquant {
namespace {

// Consecutive elements. They all use `encoding` if `shared` is set, and otherwise one each, starting at that index.
struct Run {
  std::size_t first;
  std::size_t count;
  std::size_t encoding;
  bool shared;
};

template <typename Visit>
void for_each_run(const Tensor& tensor, std::optional<std::size_t> axis, std::size_t block_size, const Visit& visit) {
  if (!axis) return visit(Run{0, tensor.size(), 0, true});
  const auto length = static_cast<std::size_t>(tensor.shape().at(*axis));
  const std::size_t inner = element_count(std::span(tensor.shape()).subspan(*axis + 1));
  const std::size_t blocks = block_size == 0 ? 0 : (length + block_size - 1) / block_size;
  for (std::size_t start = 0, outer = 0; start < tensor.size(); start += length * inner, ++outer) {
    if (inner == 1 && block_size == 0) {
      visit(Run{start, length, 0, false});
    } else if (inner == 1) {
      for (std::size_t at = 0; at < length; at += block_size) {
        visit(Run{start + at, std::min(block_size, length - at), (outer * blocks) + (at / block_size), true});
      }
    } else {
      for (std::size_t at = 0; at < length; ++at) {
        const std::size_t encoding = block_size == 0 ? at : ((outer * blocks) + (at / block_size)) * inner;
        visit(Run{start + (at * inner), inner, encoding, block_size == 0});
      }
    }
  }
}

// Quantizes one value. It has no branches or library calls, so that the compiler vectorizes the loops around it.
std::int32_t quantize_value(float value, Encoding encoding, Format format) {
  // Floats of this size have no fraction, so adding it rounds to the nearest integer, ties to even.
  constexpr float no_fraction = 0x1.8p23F;
  const auto low = static_cast<float>(format.low - encoding.zero_point);
  const auto high = static_cast<float>(format.high - encoding.zero_point);
  const float steps = std::min(std::max(value / encoding.scale, low), high);
  return std::bit_cast<std::int32_t>(steps + no_fraction) - std::bit_cast<std::int32_t>(no_fraction) +
         encoding.zero_point;
}

// `Bits` is an unsigned type, and holds a signed quantized value in two's complement.
template <typename Bits, typename Encode>
ONNXQUANT_WIDE_LOOPS std::vector<Bits> encode_all(const Tensor& tensor, std::span<const Encoding> encodings,
                                                  std::optional<std::size_t> axis, std::size_t block_size,
                                                  Encode encode) {
  std::vector<Bits> storage(tensor.size());
  for_each_run(tensor, axis, block_size, [&](const Run run) {
    const auto values = tensor.values<float>().subspan(run.first, run.count);
    const auto quantized = std::span(storage).subspan(run.first, run.count);
    if (run.shared) {
      std::ranges::transform(values, quantized.begin(), [encode, one = encodings[run.encoding]](float value) {
        return static_cast<Bits>(encode(value, one));
      });
    } else {
      transform_pairs(values, &encodings[run.encoding], quantized.begin(),
                      [encode](float value, Encoding own) { return static_cast<Bits>(encode(value, own)); });
    }
  });
  return storage;
}

// Turns distances from the format's lowest value into quantized values, each moved by its offset.
ONNXQUANT_WIDE_LOOPS void add_offsets(std::span<std::uint8_t> values, std::span<const std::int8_t> offsets,
                                      Format format) {
  transform_pairs(values, offsets.begin(), values.begin(), [format](std::int32_t above_low, std::int8_t offset) {
    return static_cast<std::uint8_t>(std::min(std::max(format.low + above_low + offset, format.low), format.high));
  });
}

void require_encodings(const Tensor& tensor, std::size_t given, std::optional<std::size_t> axis,
                       std::size_t block_size) {
  const std::size_t needed = element_count(parameter_shape(tensor.shape(), axis, block_size));
  if (given != needed) fail("{} scales are given where {} are needed.", given, needed);
}

std::vector<std::uint8_t> pack_nibbles(const std::vector<std::uint8_t>& quantized) {
  std::vector<std::uint8_t> packed((quantized.size() + 1) / 2);
  for (std::size_t at = 0; at < quantized.size(); ++at)
    packed[at / 2] |= static_cast<std::uint8_t>((quantized[at] & 0xFU) << (4 * (at % 2)));
  return packed;
}

}  // namespace

Shape parameter_shape(const Shape& shape, std::optional<std::size_t> axis, std::size_t block_size) {
  if (!axis) return {};
  if (block_size == 0) return {shape.at(*axis)};
  Shape blocks = shape;
  const auto size = static_cast<std::int64_t>(block_size);
  blocks.at(*axis) = (blocks.at(*axis) + size - 1) / size;
  return blocks;
}

ONNXQUANT_WIDE_LOOPS std::vector<Range> value_ranges(const Tensor& tensor, std::optional<std::size_t> axis,
                                                     std::size_t block_size) {
  const std::size_t count = element_count(parameter_shape(tensor.shape(), axis, block_size));
  std::vector<float> lows(count);
  std::vector<float> highs(count);
  for_each_run(tensor, axis, block_size, [&](const Run run) {
    const auto values = tensor.values<float>().subspan(run.first, run.count);
    if (run.shared) {
      const Extent extent = find_extent(values);
      lows[run.encoding] = std::min(lows[run.encoding], extent.low);
      highs[run.encoding] = std::max(highs[run.encoding], extent.high);
      return;
    }
    for (std::size_t at = 0; at < run.count; ++at) {
      lows[run.encoding + at] = std::min(lows[run.encoding + at], values[at]);
      highs[run.encoding + at] = std::max(highs[run.encoding + at], values[at]);
    }
  });
  std::vector<Range> ranges(count);
  for (std::size_t at = 0; at < count; ++at) ranges[at] = {.low = lows[at], .high = highs[at]};
  return ranges;
}

Tensor quantize_weight(const Tensor& tensor, const Quantizer& quantizer) {
  const Format& format = quantizer.format;
  if (quantizer.rounding_offsets.size() == 0)
    return quantize_tensor(tensor, format, quantizer.encodings, quantizer.axis, quantizer.block_size);
  if (quantizer.rounding_offsets.size() != tensor.size() || !is_integer(format.type) || traits(format.type).bits > 8) {
    fail("the rounding of '{}' does not fit it. Remove it from the plan.", quantizer.sites.front().tensor);
  }
  require_encodings(tensor, quantizer.encodings.size(), quantizer.axis, quantizer.block_size);
  std::vector<std::uint8_t> quantized = encode_all<std::uint8_t>(
      tensor, quantizer.encodings, quantizer.axis, quantizer.block_size,
      [format](float value, Encoding encoding) { return quantize_value(value, encoding, format) - format.low; });
  add_offsets(quantized, quantizer.rounding_offsets.values<std::int8_t>(), format);
  return {format.type, tensor.shape(),
          Buffer::own(traits(format.type).bits == 4 ? pack_nibbles(quantized) : std::move(quantized))};
}

Tensor dequantize_tensor(const Tensor& quantized, std::span<const Encoding> encodings, std::optional<std::size_t> axis,
                         std::size_t block_size) {
  require_encodings(quantized, encodings.size(), axis, block_size);
  std::vector<float> values = to_floats(quantized);
  for_each_run(quantized, axis, block_size, [&](const Run run) {
    for (std::size_t at = 0; at < run.count; ++at) {
      const auto [scale, zero_point] = encodings[run.encoding + (run.shared ? 0 : at)];
      values[run.first + at] = (values[run.first + at] - static_cast<float>(zero_point)) * scale;
    }
  });
  return Tensor::of(quantized.shape(), std::move(values));
}

Tensor quantize_tensor(const Tensor& tensor, const Format& format, std::span<const Encoding> encodings,
                       std::optional<std::size_t> axis, std::size_t block_size) {
  require_encodings(tensor, encodings.size(), axis, block_size);
  const auto as_tensor = [&](auto quantized) {
    return Tensor(format.type, tensor.shape(), Buffer::own(std::move(quantized)));
  };
  const auto to_integer = [format](float value, Encoding encoding) { return quantize_value(value, encoding, format); };
  const auto to_float8 = [format](float value, Encoding encoding) {
    return encode_small_float(format.type, std::clamp(value / encoding.scale, static_cast<float>(format.low),
                                                      static_cast<float>(format.high)));
  };
  if (!is_quantized_type(format.type)) fail("tensors cannot be quantized to {}.", name_of(format.type));
  if (is_floating(format.type))
    return as_tensor(encode_all<std::uint8_t>(tensor, encodings, axis, block_size, to_float8));
  if (traits(format.type).bits == 16)
    return as_tensor(encode_all<std::uint16_t>(tensor, encodings, axis, block_size, to_integer));
  std::vector<std::uint8_t> quantized = encode_all<std::uint8_t>(tensor, encodings, axis, block_size, to_integer);
  return as_tensor(traits(format.type).bits == 4 ? pack_nibbles(quantized) : std::move(quantized));
}

void round_in_place(std::span<float> values, Format format, Encoding encoding) {
  if (is_floating(format.type)) {
    const auto limit = static_cast<float>(format.high) * encoding.scale;
    for (float& value : values) value = std::isnan(value) ? 0 : std::clamp(value, -limit, limit);
    const Tensor view(ElementType::float32, {std::ssize(values)}, Buffer(nullptr, std::as_bytes(values)));
    const Tensor quantized = quantize_tensor(view, format, {&encoding, 1}, std::nullopt);
    std::ranges::copy(dequantize_tensor(quantized, {&encoding, 1}, std::nullopt).values<float>(), values.begin());
    return;
  }
  for (float& value : values) {
    const std::int32_t level = quantize_value(std::isnan(value) ? 0 : value, encoding, format);
    value = static_cast<float>(level - encoding.zero_point) * encoding.scale;
  }
}

}  // namespace onnxquant
