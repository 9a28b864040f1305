#include "base/formatting/encoding.h"

#include <simdutf.h>

#include <array>
#include <cstring>

#include "base/error.h"

namespace onnxquant {

void append_utf8(std::string& text, char32_t code_point) {
  std::array<char, 4> bytes{};
  const std::size_t length = simdutf::convert_utf32_to_utf8(&code_point, 1, bytes.data());
  if (length == 0) fail("{:#x} is no Unicode character.", static_cast<std::uint32_t>(code_point));
  text.append(bytes.data(), length);
}

std::u32string to_utf32(std::string_view text) {
  std::u32string result(text.size(), U'\0');
  result.resize(simdutf::convert_utf8_to_utf32(text.data(), text.size(), result.data()));
  if (result.empty() && !text.empty()) fail("a text is not valid UTF-8.");
  return result;
}

std::string decode_text(std::string_view bytes) {
  const simdutf::encoding_type encoding = simdutf::BOM::check_bom(bytes.data(), bytes.size());
  bytes.remove_prefix(simdutf::BOM::bom_byte_size(encoding));
  if (encoding != simdutf::UTF16_LE && encoding != simdutf::UTF16_BE) return std::string(bytes);

  std::u16string units(bytes.size() / 2, u'\0');
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (encoding == simdutf::UTF16_BE) simdutf::change_endianness_utf16(units.data(), units.size(), units.data());
  std::string text(3 * units.size(), '\0');
  const simdutf::result converted =
      simdutf::convert_utf16le_to_utf8_with_errors(units.data(), units.size(), text.data());
  if (converted.is_err()) fail("character {} is not valid UTF-16. Save the file as UTF-8.", converted.count + 1);
  text.resize(converted.count);
  return text;
}

std::size_t valid_utf8_length(std::string_view bytes) {
  return simdutf::validate_utf8_with_errors(bytes.data(), bytes.size()).count;
}

}  // namespace onnxquant
