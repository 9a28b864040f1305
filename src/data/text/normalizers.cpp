#include "data/text/normalizers.h"

#include <map>

namespace onnxquant {
namespace {

Normalizer replacing(Pattern pattern, std::string replacement) {
  return [pattern = std::move(pattern), replacement = std::move(replacement)](std::string_view text) {
    return pattern.replace_all(text, replacement);
  };
}

Normalizer in_form(NormalForm form) {
  return [form](std::string_view text) { return to_normal_form(text, form); };
}

Normalizer in_turn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const Normalizer& step : steps) result = step(result);
    return result;
  };
}

// Puts spaces around each character from the Unicode blocks of CJK ideographs that BERT knows.
std::string space_ideographs(std::string_view text) {
  static const std::map<char32_t, char32_t> first_by_last{{0x4DBF, 0x3400},   {0x9FFF, 0x4E00},   {0xFAFF, 0xF900},
                                                          {0x2A6DF, 0x20000}, {0x2B81F, 0x2A700}, {0x2CEAF, 0x2B920},
                                                          {0x2FA1F, 0x2F800}};
  std::string spaced;
  for (const std::string_view character : characters(text)) {
    const auto block = first_by_last.lower_bound(code_point(character));
    const std::string_view gap = block != first_by_last.end() && block->second <= code_point(character) ? " " : "";
    spaced.append(gap).append(character).append(gap);
  }
  return spaced;
}

Normalizer bert(const Spec& spec) {
  const bool lowercase = field_or(spec, "lowercase", true);
  std::vector<Normalizer> steps;
  if (field_or(spec, "clean_text", true)) {
    steps.push_back(replacing(Pattern(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replacing(Pattern(R"(\s)"), " "));
  }
  if (field_or(spec, "handle_chinese_chars", true)) steps.emplace_back(space_ideographs);
  if (field_or(spec, "strip_accents", lowercase))
    steps.insert(steps.end(), {in_form({}), replacing(Pattern(R"(\p{Mn})"), "")});
  if (lowercase) steps.emplace_back(unicode_lower_case);
  return in_turn(std::move(steps));
}

Normalizer strip(const Spec& spec) {
  std::vector<Normalizer> steps;
  if (field_or(spec, "strip_left", true)) steps.push_back(replacing(Pattern(R"(\A\s+)"), ""));
  if (field_or(spec, "strip_right", true)) steps.push_back(replacing(Pattern(R"(\s+\z)"), ""));
  return in_turn(std::move(steps));
}

// What replaces an empty match stems from no character, and the library may count it as the start of the text.
Normalizer refusing_empty_matches(Pattern pattern) {
  return [pattern = std::move(pattern)](std::string_view text) {
    if (std::ranges::any_of(pattern.find_all(text), [](Pattern::Match match) { return match.first == match.end; }))
      fail_on_part("Replace of an empty match with a later prepend_scheme", "first");
    return std::string(text);
  };
}

Normalizer make_normalizer(const Spec& spec) {
  const auto type = spec.at("type").get<std::string>();
  if (type == "BertNormalizer") return bert(spec);
  if (type == "Lowercase") return unicode_lower_case;
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return in_form({.composed = type.ends_with('C'), .compatible = type[2] == 'K'});
  if (type == "Nmt") {
    return in_turn(
        {replacing(Pattern(R"([\x{1}-\x{8}\x{B}\x{E}-\x{1F}\x{7F}\x{8F}\x{9F}])"), ""),
         replacing(Pattern(R"([\t\n\f\r\x{1680}\x{200B}-\x{200F}\x{2028}\x{2029}\x{2581}\x{FEFF}\x{FFFD}])"), " ")});
  }
  if (type == "ByteLevel") return spell_bytes;
  if (type == "Precompiled") return make_character_map(spec.at("precompiled_charsmap").get<std::string>());
  if (type == "Replace") return replacing(pattern_of(spec), spec.at("content").get<std::string>());
  if (type == "Strip") return strip(spec);
  if (type == "StripAccents") return replacing(Pattern(R"(\p{M})"), "");
  if (type == "Prepend") {
    return [prefix = spec.at("prepend").get<std::string>()](std::string_view text) {
      return text.empty() ? "" : prefix + std::string(text);
    };
  }
  fail_on_part("normalizer", type);
}

}  // namespace

NormalizerChain::NormalizerChain(const Spec& spec, bool marks_opening) {
  for (const Spec& step : steps_of_stage(spec, "normalizers")) {
    steps_.push_back({make_normalizer(step), step.at("type") == "Precompiled"});
    if (marks_opening && step.at("type") == "Replace")
      steps_.back().apply = in_turn({refusing_empty_matches(pattern_of(step)), steps_.back().apply});
  }
}

Piece NormalizerChain::follow(Piece piece) const {
  for (const auto& [apply, hands_opening_on] : steps_) {
    Piece next{apply(piece.text)};
    if (const std::string_view text = piece.text; piece.opening > 0) {
      const std::size_t end = start_of_character(text, piece.opening);
      const std::size_t alone = apply(text.substr(0, end)).size();
      const std::size_t added = next.text.size() - std::min(next.text.size(), apply(text.substr(end)).size());
      // Its neighbours may have been composed with the opening, or be stripped only when it is gone.
      if (alone > 0 || added > 0 || hands_opening_on) next.opening = std::max<std::size_t>(std::min(added, alone), 1);
    }
    piece = std::move(next);
  }
  return piece;
}

}  // namespace onnxquant
