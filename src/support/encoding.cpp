#include "support/encoding.h"

#include <algorithm>
#include <array>

namespace onnxquant {
namespace {

std::string decode_utf16(std::string_view bytes, bool little_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? second << 8U | first : first << 8U | second;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if (code >= 0xD800 && code < 0xDC00 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

void append_utf8(std::string& text, char32_t code_point) {
  constexpr std::array<char32_t, 3> limits{0x80, 0x800, 0x10000};
  constexpr std::array<char32_t, 4> leads{0x00, 0xC0, 0xE0, 0xF0};
  auto trailing = static_cast<std::size_t>(std::ranges::upper_bound(limits, code_point) - limits.begin());
  text += static_cast<char>(leads[trailing] | code_point >> (6 * trailing));
  while (trailing-- > 0) text += static_cast<char>(0x80U | (code_point >> (6 * trailing) & 0x3FU));
}

std::string decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xFF\xFE")) return decode_utf16(bytes.substr(2), true);
  if (bytes.starts_with("\xFE\xFF")) return decode_utf16(bytes.substr(2), false);
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) return decode_utf16(bytes, bytes[1] == 0);
  return std::string(bytes);
}

}  // namespace onnxquant
