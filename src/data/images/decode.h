#pragma once

#include <filesystem>
#include <string_view>

#include "data/images/image.h"

namespace onnxquant {

/// Whether the path has the extension of a supported image format.
bool is_image_file(const std::filesystem::path& path);

/// Whether the bytes start as those of such an image do.
bool starts_like_image(std::string_view bytes);

/// Decodes a JPEG, PNG, WebP or BMP file, recognized by its content, to upright RGB. Transparency, colour profiles and
/// the low byte of 16-bit channels are dropped. Fails on a file that is damaged or truncated.
Image decode_image(std::string_view bytes);

/// Fails on the same files as `decode_image`, but costs less.
void check_image(std::string_view bytes);

}  // namespace onnxquant
