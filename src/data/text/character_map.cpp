// SentencePiece's character map is a double-array trie of 32-bit units over UTF-8, then zero-terminated replacements.

#include <cstring>
#include <optional>

#include "data/text/stages.h"

namespace onnxquant {
namespace {

std::string from_base64(std::string_view encoded) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t pending = 0;
  unsigned bits = 0;
  for (const char digit : encoded.substr(0, encoded.find('='))) {
    if (digits.find(digit) == std::string_view::npos) fail("precompiled_charsmap is not base64.");
    pending = pending << 6U | digits.find(digit);
    bits += 6;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
}

class CharacterMap {
 public:
  explicit CharacterMap(const std::string& bytes) {
    std::uint32_t trie_bytes = 0;
    if (bytes.size() >= sizeof trie_bytes) std::memcpy(&trie_bytes, bytes.data(), sizeof trie_bytes);
    if (trie_bytes < sizeof trie_bytes || trie_bytes > bytes.size() - sizeof trie_bytes)
      fail("precompiled_charsmap is cut short.");
    units_.resize(trie_bytes / sizeof trie_bytes);
    std::memcpy(units_.data(), &bytes[sizeof trie_bytes], units_.size() * sizeof trie_bytes);
    replacements_ = bytes.substr(sizeof trie_bytes + trie_bytes);
  }

  // Like the tokenizers library, this replaces a short grapheme as a whole by the entry for its shortest known prefix.
  std::string operator()(std::string_view text) const {
    constexpr std::size_t longest_whole = 5;
    std::string result;
    for (const std::string_view grapheme : graphemes(text)) {
      if (const auto whole = grapheme.size() <= longest_whole ? find(grapheme) : std::nullopt) {
        result += *whole;
        continue;
      }
      for (const std::string_view character : characters(grapheme)) result += find(character).value_or(character);
    }
    return result;
  }

 private:
  [[nodiscard]] std::uint32_t unit(std::size_t position) const {
    return position < units_.size() ? units_[position] : 0;
  }

  static std::uint32_t offset_of(std::uint32_t unit) { return unit >> 10U << ((unit & 0x200U) >> 6U); }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    constexpr std::uint32_t value_flag = 1U << 31U;
    constexpr std::uint32_t has_value = 1U << 8U;
    std::size_t position = offset_of(unit(0));
    for (const char byte : key) {
      const auto label = static_cast<std::uint8_t>(byte);
      position ^= label;
      const std::uint32_t found = unit(position);
      if (label == 0 || (found & (value_flag | 0xFFU)) != label) break;
      position ^= offset_of(found);
      if ((found & has_value) == 0) continue;
      const std::string_view rest =
          std::string_view(replacements_)
              .substr(std::min<std::size_t>(unit(position) & ~value_flag, replacements_.size()));
      return rest.substr(0, rest.find('\0'));
    }
    return std::nullopt;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;
};

}  // namespace

Normalizer make_character_map(const std::string& encoded) { return CharacterMap(from_base64(encoded)); }

}  // namespace onnxquant
