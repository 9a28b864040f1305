#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/formatting/encoding.h"

namespace onnxquant {
namespace {

// Returns the byte length of the first character, or 0 if it is a control or text-direction character, or not UTF-8.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7F) || lead == '\n' ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<unsigned char>(c)) != 1) return 0;
    code = (code << 6U) | (static_cast<unsigned char>(c) & 0x3FU);
  }
  const bool steers = code < 0xA0 || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  // XML forbids these two, which a byte-order mark that was read the wrong way round gives.
  const bool is_no_character = code == 0xFFFE || code == 0xFFFF;
  return steers || is_no_character ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string one_line(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) result += c == '\n' ? std::string("\\x0a") : std::string(1, c);
  return result;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./,:=+@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return result + '\'';
}

}  // namespace onnxquant
