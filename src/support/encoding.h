#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

void append_utf8(std::string& text, char32_t code_point);

/// The bytes of a text file as UTF-8 without a byte-order mark. UTF-16 is recognised with or without one.
std::string decode_text(std::string_view bytes);

}  // namespace onnxquant
