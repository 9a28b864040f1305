#include <algorithm>
#include <array>

#include "base/formatting/encoding.h"
#include "data/text/stages.h"

namespace onnxquant {
namespace {

// A byte stands for itself if it is printable in Latin-1, or else has the next free character from 256.
constexpr std::array<char32_t, 256> byte_spellings = [] {
  std::array<char32_t, 256> table{};
  for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    table[byte] = printable ? byte : spare++;
  }
  return table;
}();

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(spelling, byte_spellings[static_cast<std::uint8_t>(byte)]);
  return spelling;
}

std::string spelled_bytes(std::string_view spelling) {
  std::string bytes;
  for (const std::string_view character : characters(spelling)) {
    const auto byte = std::ranges::find(byte_spellings, code_point(character)) - byte_spellings.begin();
    bytes += byte < 256 ? std::string{static_cast<char>(byte)} : std::string(character);
  }
  return bytes;
}

}  // namespace onnxquant
