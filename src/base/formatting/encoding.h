#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

void append_utf8(std::string& text, char32_t code_point);

/// Converts UTF-8 to UTF-32. Fails if `text` is not valid UTF-8.
std::u32string to_utf32(std::string_view text);

/// Converts a text file's bytes to UTF-8. They are taken to be UTF-8 already, unless a byte-order mark says UTF-16.
std::string decode_text(std::string_view bytes);

std::size_t valid_utf8_length(std::string_view bytes);

/// Escapes all control characters except the line break, so that names from a file cannot control a terminal.
std::string printable(std::string_view text);

/// Like `printable`, but escapes line breaks too. Use it for a name that must stay on one line.
std::string one_line(std::string_view text);

/// Quotes `text`, if needed, so that a POSIX shell reads it as one word.
std::string shell_word(std::string_view text);

}  // namespace onnxquant
