#include "data/text/unicode.h"

#include <oniguruma.h>
#include <utf8proc.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/formatting/encoding.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

// Decodes the first character into `code`. Returns its length in bytes, or a negative number for invalid UTF-8.
utf8proc_ssize_t read_first(std::string_view text, utf8proc_int32_t& code) {
  return utf8proc_iterate(unsigned_bytes(text), std::ssize(text), &code);
}

std::string regex_error(int code, OnigErrorInfo* where = nullptr) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), code, where);
  return reinterpret_cast<const char*>(message.data());
}

OnigSyntaxType rust_syntax() {
  OnigSyntaxType syntax = *ONIG_SYNTAX_ONIGURUMA;
  syntax.op2 |= ONIG_SYN_OP2_PLUS_POSSESSIVE_INTERVAL | ONIG_SYN_OP2_OPTION_PERL;
  syntax.op2 &= ~ONIG_SYN_OP2_OPTION_ONIGURUMA;
  syntax.options |= ONIG_OPTION_SINGLELINE;
  return syntax;
}

}  // namespace

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> parts;
  for (utf8proc_int32_t code = 0; !text.empty(); text.remove_prefix(parts.back().size())) {
    const utf8proc_ssize_t step = read_first(text, code);
    if (step <= 0) fail("a text is not valid UTF-8.");
    parts.push_back(text.substr(0, static_cast<std::size_t>(step)));
  }
  return parts;
}

std::size_t start_of_character(std::string_view text, std::size_t place) {
  while (place < text.size() && (static_cast<unsigned char>(text[place]) & 0xC0U) == 0x80U) ++place;
  return std::min(place, text.size());
}

std::string character_of(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

char32_t code_point(std::string_view character) {
  utf8proc_int32_t code = 0;
  read_first(character, code);
  return static_cast<char32_t>(code);
}

std::vector<std::string_view> graphemes(std::string_view text) {
  std::vector<std::string_view> parts;
  utf8proc_int32_t state = 0;
  utf8proc_int32_t previous = 0;
  for (const std::string_view character : characters(text)) {
    const auto code = static_cast<utf8proc_int32_t>(code_point(character));
    if (parts.empty() || utf8proc_grapheme_break_stateful(previous, code, &state)) {
      parts.push_back(character);
    } else {
      parts.back() = {parts.back().begin(), character.end()};
    }
    previous = code;
  }
  return parts;
}

std::string unicode_lower_case(std::string_view text) {
  std::string lower;
  for (const std::string_view character : characters(text)) {
    const char32_t code = code_point(character);
    append_utf8(lower, static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code))));
    // U+0130 is the only capital whose lower case has two code points: an i and a combining dot.
    if (code == U'\u0130') append_utf8(lower, U'\u0307');
  }
  return lower;
}

std::string to_normal_form(std::string_view text, NormalForm form) {
  const int options = UTF8PROC_STABLE | (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                      (form.compatible ? UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(unsigned_bytes(text), std::ssize(text), &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) fail("a text cannot be normalized: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(length)};
}

Pattern::Pattern(std::string_view expression, Dialect dialect) {
  // Compiling fills tables that all patterns share.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  onig_initialize(&encoding, 1);
  static OnigSyntaxType rust = rust_syntax();
  OnigRegex code = nullptr;
  OnigErrorInfo where{};
  const OnigUChar* const source = unsigned_bytes(expression);
  if (const int error = onig_new(&code, source, source + expression.size(), ONIG_OPTION_NONE, encoding,
                                 dialect == Dialect::rust ? &rust : ONIG_SYNTAX_ONIGURUMA, &where))
    fail("the pattern '{}' is not supported: {}.", expression, regex_error(error, &where));
  code_.reset(code, onig_free);
}

Pattern Pattern::literal(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c > 0 && std::ispunct(c) != 0) escaped += '\\';
    escaped += c;
  }
  return Pattern(escaped);
}

std::vector<Pattern::Match> Pattern::find_all(std::string_view text) const {
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> region(onig_region_new(),
                                                                  [](OnigRegion* own) { onig_region_free(own, 1); });
  const OnigUChar* const start = unsigned_bytes(text);
  const OnigUChar* const end = start + text.size();
  std::vector<Match> matches;
  for (std::size_t from = 0; from <= text.size() && !text.empty();) {
    const int found =
        onig_search(static_cast<OnigRegex>(code_.get()), start, end, start + from, end, region.get(), ONIG_OPTION_NONE);
    if (found == ONIG_MISMATCH) break;
    if (found < 0) fail("a regular expression failed on the text: {}.", regex_error(found));
    const Match match{static_cast<std::size_t>(*region->beg), static_cast<std::size_t>(*region->end)};
    if (!matches.empty() && match.first == match.end && match.end == matches.back().end) {
      utf8proc_int32_t code = 0;
      from += static_cast<std::size_t>(std::max<utf8proc_ssize_t>(read_first(text.substr(from), code), 1));
    } else {
      from = matches.emplace_back(match).end;
    }
  }
  return matches;
}

std::string Pattern::replace_all(std::string_view text, std::string_view replacement) const {
  std::string result;
  std::size_t done = 0;
  for (const auto [first, end] : find_all(text)) {
    result.append(text.substr(done, first - done)).append(replacement);
    done = end;
  }
  return result.append(text.substr(done));
}

}  // namespace onnxquant
