#pragma once

#include <filesystem>
#include <string_view>

#include "data/images/image.h"

namespace onnxquant {

/// By its extension.
bool is_image_file(const std::filesystem::path& path);

/// A JPEG, PNG, WebP or BMP file, told apart by content, as upright RGB. Transparency is dropped, and so are colour
/// profiles and the low byte of 16 bits. Fails on a file that is damaged or cut short.
Image decode_image(std::string_view bytes);

/// Fails where `decode_image` would, at less cost.
void check_image(std::string_view bytes);

}  // namespace onnxquant
