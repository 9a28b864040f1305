#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// All text that is passed to these functions must be valid UTF-8.

namespace onnxquant {

/// Splits `text` into its code points, and returns the bytes of each.
std::vector<std::string_view> characters(std::string_view text);
/// Returns the first position from `place` on at which a code point starts, or else the size of the text.
std::size_t start_of_character(std::string_view text, std::size_t place);
char32_t code_point(std::string_view character);
/// It is the inverse of that.
std::string character_of(char32_t code);
std::vector<std::string_view> graphemes(std::string_view text);

std::string unicode_lower_case(std::string_view text);

struct NormalForm {
  bool composed = false;
  bool compatible = false;
};
std::string to_normal_form(std::string_view text, NormalForm form);

/// A regular expression in the dialect of Oniguruma, which `tokenizers` uses too. Copies share the compiled pattern,
/// and it is thread-safe.
class Pattern {
 public:
  struct Match {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  /// In Rust's dialect, `^` and `$` match only at the ends of the text, and `{1,3}+` is possessive.
  enum class Dialect { oniguruma, rust };

  explicit Pattern(std::string_view expression, Dialect dialect = Dialect::oniguruma);
  static Pattern literal(std::string_view text);

  /// Returns the matches, from left to right. An empty one does not count where another has just ended.
  [[nodiscard]] std::vector<Match> find_all(std::string_view text) const;
  [[nodiscard]] std::string replace_all(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace onnxquant
