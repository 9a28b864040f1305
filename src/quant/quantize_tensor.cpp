#include "quant/quantize_tensor.h"

#include <algorithm>
#include <bit>

#include "statistics/kernels.h"
#include "support/error.h"

namespace onnxquant {
namespace {

// The tensor as (outer, channels, inner).
struct Slices {
  std::size_t channels = 1;
  std::size_t inner = 1;
};

Slices slices_of(const Tensor& tensor, std::optional<std::size_t> axis) {
  if (!axis) return {.inner = tensor.size()};
  return {.channels = static_cast<std::size_t>(tensor.shape().at(*axis)),
          .inner = element_count(std::span(tensor.shape()).subspan(*axis + 1))};
}

// Written without branches or library calls, so that the compiler vectorizes the loops around it.
template <typename Code>
Code to_code(float value, Encoding encoding, Format format) {
  // Floats of this size have no fraction, so adding it rounds to the nearest integer, ties to even.
  constexpr float no_fraction = 0x1.8p23F;
  const auto low = static_cast<float>(format.low - encoding.zero_point);
  const auto high = static_cast<float>(format.high - encoding.zero_point);
  const float steps = std::min(std::max(value / encoding.scale, low), high);
  return static_cast<Code>(std::bit_cast<std::int32_t>(steps + no_fraction) - std::bit_cast<std::int32_t>(no_fraction) +
                           encoding.zero_point);
}

template <typename Code>
Tensor quantize_as(const Tensor& tensor, Format format, std::span<const Encoding> encodings, Slices slices) {
  const auto values = tensor.values<float>();
  std::vector<Code> storage(values.size());
  const std::span codes(storage);
  for (std::size_t start = 0; start < values.size(); start += slices.channels * slices.inner) {
    if (slices.inner == 1) {
      for (std::size_t at = 0; at < slices.channels; ++at)
        codes[start + at] = to_code<Code>(values[start + at], encodings[at], format);
      continue;
    }
    for (std::size_t channel = 0; channel < slices.channels; ++channel) {
      const Encoding encoding = encodings[channel];
      const std::size_t first = start + (channel * slices.inner);
      for (std::size_t at = first; at < first + slices.inner; ++at)
        codes[at] = to_code<Code>(values[at], encoding, format);
    }
  }
  return Tensor::of(tensor.shape(), std::move(storage));
}

}  // namespace

std::vector<Range> value_ranges(const Tensor& tensor, std::optional<std::size_t> axis) {
  const auto [channels, inner] = slices_of(tensor, axis);
  const auto values = tensor.values<float>();
  std::vector<float> lows(channels);
  std::vector<float> highs(channels);
  for (std::size_t start = 0; start < values.size(); start += channels * inner) {
    for (std::size_t at = 0; inner == 1 && at < channels; ++at) {
      lows[at] = std::min(lows[at], values[start + at]);
      highs[at] = std::max(highs[at], values[start + at]);
    }
    for (std::size_t at = 0; inner > 1 && at < channels; ++at) {
      const Extent extent = find_extent(values.subspan(start + (at * inner), inner));
      lows[at] = std::min(lows[at], extent.low);
      highs[at] = std::max(highs[at], extent.high);
    }
  }
  std::vector<Range> ranges(channels);
  for (std::size_t at = 0; at < channels; ++at) ranges[at] = {.low = lows[at], .high = highs[at]};
  return ranges;
}

Tensor quantize_tensor(const Tensor& tensor, const Format& format, std::span<const Encoding> encodings,
                       std::optional<std::size_t> axis) {
  const Slices slices = slices_of(tensor, axis);
  if (encodings.size() != slices.channels) fail("{} scales do not fit {} channels.", encodings.size(), slices.channels);
  switch (format.type) {
    case ElementType::uint8:
      return quantize_as<std::uint8_t>(tensor, format, encodings, slices);
    case ElementType::int8:
      return quantize_as<std::int8_t>(tensor, format, encodings, slices);
    case ElementType::uint16:
      return quantize_as<std::uint16_t>(tensor, format, encodings, slices);
    case ElementType::int16:
      return quantize_as<std::int16_t>(tensor, format, encodings, slices);
    default:
      fail("tensors cannot be quantized to {}.", name_of(format.type));
  }
}

}  // namespace onnxquant
