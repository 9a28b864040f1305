#include "data/text/unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <array>
#include <cctype>
#include <cstdlib>

#include "base/error.h"
#include "base/formatting/encoding.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

// Decodes the first character into `code`. Returns its length in bytes, or a negative number for invalid UTF-8.
utf8proc_ssize_t read_first(std::string_view text, utf8proc_int32_t& code) {
  return utf8proc_iterate(unsigned_bytes(text), std::ssize(text), &code);
}

// Replaces \s and \S, since PCRE2 still counts the Mongolian vowel separator as a space, and Unicode no longer does.
std::string with_unicode_spaces(std::string_view expression) {
  std::string result;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const std::string_view token = expression.substr(at, expression[at] == '\\' ? 2 : 1);
    at += token.size() - 1;
    if (token == "\\s" || token == "\\S") {
      result += token == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
    } else {
      result += token;
    }
  }
  return result;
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

Pattern::Pattern(std::string_view expression) {
  const std::string source = with_unicode_spaces(expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* const code =
      pcre2_compile(unsigned_bytes(source), source.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  if (code == nullptr) {
    std::array<PCRE2_UCHAR, 200> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    fail("the pattern '{}' is not supported: {}.", expression, reinterpret_cast<const char*>(message.data()));
  }
  code_.reset(code, pcre2_code_free);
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
  const auto* const code = static_cast<const pcre2_code*>(code_.get());
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create_from_pattern(code, nullptr), pcre2_match_data_free);
  std::vector<Match> matches;
  for (std::size_t from = 0; from < text.size(); from = matches.back().end) {
    const int found = pcre2_match(code, unsigned_bytes(text), text.size(), from,
                                  PCRE2_NOTEMPTY | (from > 0 ? PCRE2_NO_UTF_CHECK : 0), data.get(), nullptr);
    if (found == PCRE2_ERROR_NOMATCH) break;
    if (found < 0) fail("a pattern of the tokenizer failed with PCRE2's error {}.", found);
    const std::span offsets(pcre2_get_ovector_pointer(data.get()), 2);
    matches.push_back({.first = offsets[0], .end = offsets[1]});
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
