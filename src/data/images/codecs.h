#pragma once

#include <string_view>

#include "base/error.h"
#include "data/images/image.h"

// One decoder for each format. For use inside `images/` alone.

namespace onnxquant {

struct Decoded {
  Image image;
  std::string exif;
};

/// A thumbnail has an eighth of the size, and still reads all of the file.
Decoded decode_jpeg(std::string_view bytes, bool thumbnail);
Decoded decode_png(std::string_view bytes);
Decoded decode_webp(std::string_view bytes);
Decoded decode_bmp(std::string_view bytes);

/// The unsigned number of `count` bytes at `offset`.
inline std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t count, bool big_endian = false) {
  if (offset > bytes.size() || count > bytes.size() - offset) fail("it is cut short.");
  std::uint32_t number = 0;
  for (std::size_t at = 0; at < count; ++at)
    number = number << 8U | static_cast<std::uint8_t>(bytes[offset + (big_endian ? at : count - 1 - at)]);
  return number;
}

}  // namespace onnxquant
