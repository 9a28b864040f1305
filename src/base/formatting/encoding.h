#pragma once

#include <string>
#include <string_view>

namespace onnxquant {

void append_utf8(std::string& text, char32_t code_point);

/// Fails on text that is not UTF-8.
std::u32string to_utf32(std::string_view text);

/// The bytes of a text file as UTF-8. They are taken to be UTF-8 already, unless a byte-order mark says UTF-16.
std::string decode_text(std::string_view bytes);

/// The length of the longest prefix that is valid UTF-8.
std::size_t valid_utf8_length(std::string_view bytes);

/// `text` with control characters but the line break escaped, so that names from a file cannot steer a terminal.
std::string printable(std::string_view text);

/// The same with the line break escaped too, for a name within a line.
std::string one_line(std::string_view text);

/// `text` as one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace onnxquant
