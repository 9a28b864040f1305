#pragma once

#include <string_view>

#include "base/error.h"
#include "data/images/image.h"

// One decoder for each image format. Only code in `images/` should use them.

namespace onnxquant {

struct Decoded {
  Image image;
  std::string exif;
};

/// With `thumbnail`, decodes at an eighth of the width and height, which is faster but still reads the whole file.
Decoded decode_jpeg(std::string_view bytes, bool thumbnail);
Decoded decode_png(std::string_view bytes);
Decoded decode_webp(std::string_view bytes);
Decoded decode_bmp(std::string_view bytes);

inline std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t count, bool big_endian = false) {
  if (offset > bytes.size() || count > bytes.size() - offset) fail("it is cut short.");
  std::uint32_t number = 0;
  for (std::size_t at = 0; at < count; ++at)
    number = number << 8U | static_cast<std::uint8_t>(bytes[offset + (big_endian ? at : count - 1 - at)]);
  return number;
}

}  // namespace onnxquant
