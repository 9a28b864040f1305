// BMP needs no codec library, since it is a header followed by plain rows. Run-length encoded files are refused.

#include <array>
#include <bit>

#include "data/images/codecs.h"

namespace onnxquant {
namespace {

constexpr std::size_t file_header_bytes = 14;
constexpr std::size_t info_header_bytes = 40;
constexpr std::uint32_t plain_rows = 0;
constexpr std::uint32_t with_bit_masks = 3;

using Masks = std::array<std::uint32_t, 3>;

Masks masks_of(std::string_view bytes, std::uint32_t compression, std::size_t bits) {
  constexpr std::size_t first = file_header_bytes + info_header_bytes;
  if (compression == with_bit_masks)
    return {number_at(bytes, first, 4), number_at(bytes, first + 4, 4), number_at(bytes, first + 8, 4)};
  return bits == 16 ? Masks{0x7C00, 0x3E0, 0x1F} : Masks{0xFF0000, 0xFF00, 0xFF};
}

std::uint8_t level(std::uint32_t pixel, std::uint32_t mask) {
  return mask == 0 ? 0 : static_cast<std::uint8_t>(std::uint64_t{pixel & mask} * 255 / mask);
}

}  // namespace

Decoded decode_bmp(std::string_view bytes) {
  const std::size_t start = number_at(bytes, 10, 4);
  const std::size_t header_bytes = number_at(bytes, 14, 4);
  const std::size_t width = number_at(bytes, 18, 4);
  const std::int64_t signed_height = std::bit_cast<std::int32_t>(number_at(bytes, 22, 4));
  const std::size_t bits = number_at(bytes, 28, 2);
  const std::uint32_t compression = number_at(bytes, 30, 4);
  const bool known_depth = bits == 24 || (std::has_single_bit(bits) && bits <= 32);
  if (header_bytes < info_header_bytes || !known_depth ||
      (compression != plain_rows && compression != with_bit_masks)) {
    fail("it is a compressed or unusual BMP; save it as PNG.");
  }
  const auto height = static_cast<std::size_t>(std::abs(signed_height));
  const std::size_t stride = ((width * bits) + 31) / 32 * 4;
  if (stride == 0 || start > bytes.size() || (bytes.size() - start + 3) / stride < height) fail("it is cut short.");

  const Masks masks = masks_of(bytes, compression, bits);
  Image image({height, width}, 3);
  for (std::size_t y = 0; y < height; ++y) {
    const std::size_t row = start + (stride * (signed_height < 0 ? y : height - 1 - y));
    for (std::size_t x = 0; x < width; ++x) {
      std::uint32_t pixel = number_at(bytes, row + (x * bits / 8), (bits + 7) / 8);
      if (bits <= 8) {
        const std::size_t entry = pixel >> (8 - bits - (x * bits % 8)) & ((1U << bits) - 1);
        pixel = number_at(bytes, file_header_bytes + header_bytes + (4 * entry), 3);
      }
      for (std::size_t channel = 0; channel < 3; ++channel) image.pixel(y, x)[channel] = level(pixel, masks[channel]);
    }
  }
  return {.image = std::move(image)};
}

}  // namespace onnxquant
