#include <map>

#include "data/text/stages.h"

namespace onnxquant {
namespace {

// Punctuation includes the ASCII symbols, such as $ and +, although Unicode does not count them as such.
constexpr std::string_view punctuation = R"([\p{P}!-/:-@\[-`{-~])";

struct Part {
  Pattern::Match place;
  bool is_delimiter = false;
};

std::vector<Part> parts_of(std::string_view text, const Pattern& pattern, bool inverted) {
  std::vector<Part> parts;
  std::size_t done = 0;
  for (const Pattern::Match match : pattern.find_all(text)) {
    if (match.first > done) parts.push_back({{done, match.first}, inverted});
    parts.push_back({match, !inverted});
    done = match.end;
  }
  if (done < text.size()) parts.push_back({{done, text.size()}, inverted});
  return parts;
}

// Splits at each match of `pattern`. `behavior` says whether delimiters are removed, isolated or merged.
PreTokenizer splitting(Pattern pattern, std::string behavior, bool inverted = false) {
  static const std::map<std::string, bool (*)(bool, bool)> joins_by_behavior{
      {"Isolated", [](bool, bool) { return false; }},
      {"Removed", [](bool, bool) { return false; }},
      {"Contiguous", [](bool before, bool after) { return before == after; }},
      {"MergedWithPrevious", [](bool before, bool after) { return !before && after; }},
      {"MergedWithNext", [](bool before, bool after) { return before && !after; }}};
  if (!joins_by_behavior.contains(behavior)) fail_on_part("way to split", behavior);
  const auto joins = joins_by_behavior.at(behavior);
  return [pattern = std::move(pattern), behavior = std::move(behavior), inverted, joins](const Piece& piece) {
    std::vector<Piece> pieces;
    bool after_delimiter = false;
    for (const auto& [place, is_delimiter] : parts_of(piece.text, pattern, inverted)) {
      const Piece part = piece.part(place.first, place.end);
      if (!pieces.empty() && joins(after_delimiter, is_delimiter)) {
        pieces.back().text += part.text;
      } else if (!is_delimiter || behavior != "Removed") {
        pieces.push_back(part);
      }
      after_delimiter = is_delimiter;
    }
    std::erase_if(pieces, [](const Piece& part) { return part.text.empty(); });
    return pieces;
  };
}

PreTokenizer splitters_in_turn(std::vector<PreTokenizer> steps) {
  return [steps = std::move(steps)](const Piece& whole) {
    std::vector<Piece> pieces{whole};
    for (const PreTokenizer& step : steps) {
      for (const Piece& piece : std::exchange(pieces, {})) std::ranges::move(step(piece), std::back_inserter(pieces));
    }
    return pieces;
  };
}

PreTokenizer at_spaces() { return splitting(Pattern(R"(\s+)"), "Removed"); }

PreTokenizer prefixing(std::string prefix, bool only_first) {
  return [prefix = std::move(prefix), only_first](Piece piece) {
    if (!piece.text.starts_with(prefix) && (piece.opening > 0 || !only_first)) piece.text.insert(0, prefix);
    return std::vector{std::move(piece)};
  };
}

std::vector<Piece> in_byte_spelling(const Piece& piece) { return {{spell_bytes(piece.text)}}; }

PreTokenizer byte_level(const Spec& spec) {
  std::vector<PreTokenizer> steps;
  if (field_or(spec, "add_prefix_space", true)) steps.push_back(prefixing(" ", /*only_first=*/false));
  // GPT-2's words are contractions, runs of letters, digits or other signs with a leading space, and runs of spaces.
  const Pattern words(R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)");
  if (field_or(spec, "use_regex", true)) steps.push_back(splitting(words, "Isolated"));
  steps.emplace_back(in_byte_spelling);
  return splitters_in_turn(std::move(steps));
}

PreTokenizer metaspace(const Spec& spec) {
  const auto mark = spec.at("replacement").get<std::string>();
  const auto scheme =
      field_or(spec, "add_prefix_space", true) ? field_or<std::string>(spec, "prepend_scheme", "always") : "never";
  std::vector<PreTokenizer> steps{[mark, space = Pattern(" ")](const Piece& piece) {
    return std::vector<Piece>{{space.replace_all(piece.text, mark), piece.opening}};
  }};
  if (scheme != "never") steps.push_back(prefixing(mark, scheme == "first"));
  if (field_or(spec, "split", true)) steps.push_back(splitting(Pattern::literal(mark), "MergedWithNext"));
  return splitters_in_turn(std::move(steps));
}

// Version 2.0 has a stage of its own for marking spaces, which older files leave to a pre-tokenizer.
PreTokenizer make_piece_normalizer(const Spec& spec) {
  if (spec.is_null()) return splitters_in_turn({});
  const auto type = spec.at("type").get<std::string>();
  if (type == "PrefixSpace") return prefixing(" ", /*only_first=*/false);
  if (type != "Metaspace") fail_on_part("piece normalizer", type);
  const auto match = field_or<std::string>(spec, "whitespace_match", "only_space");
  if (match != "only_space" && match != "any_unicode") fail_on_part("whitespace_match", match);
  const auto mark = field_or<std::string>(spec, "replacement", "▁");
  const auto scheme = field_or<std::string>(spec, "prepend", "always");
  PreTokenizer marking = metaspace({{"replacement", mark}, {"prepend_scheme", scheme}, {"split", false}});
  if (match == "only_space") return marking;
  // A run of white space becomes one mark, except at either end and before a mark.
  return [marking, mark, runs = Pattern(R"(\s+)")](const Piece& piece) {
    const std::string_view text = piece.text;
    Piece joined{.opening = piece.opening};
    for (const auto& [place, is_space] : parts_of(text, runs, /*inverted=*/false)) {
      if (is_space) continue;
      if (!joined.text.empty() && !text.substr(place.first).starts_with(mark)) joined.text += mark;
      joined.text += text.substr(place.first, place.end - place.first);
    }
    return joined.text.empty() ? std::vector<Piece>{} : marking(joined);
  };
}

PreTokenizer make_pre_tokenizer(const Spec& spec) {
  if (spec.is_null()) return splitters_in_turn({});
  const auto type = spec.at("type").get<std::string>();
  if (type == "BertPreTokenizer") return splitters_in_turn({at_spaces(), splitting(Pattern(punctuation), "Isolated")});
  if (type == "ByteLevel") return byte_level(spec);
  if (type == "CharDelimiterSplit")
    return splitting(Pattern::literal(spec.at("delimiter").get<std::string>()), "Removed");
  if (type == "Digits")
    return splitting(Pattern(R"(\p{N})"), field_or(spec, "individual_digits", false) ? "Isolated" : "Contiguous");
  if (type == "Metaspace") return metaspace(spec);
  if (type == "Punctuation")
    return splitting(Pattern(punctuation), field_or<std::string>(spec, "behavior", "Isolated"));
  if (type == "Split")
    return splitting(pattern_of(spec), field_or<std::string>(spec, "behavior", "Isolated"),
                     field_or(spec, "invert", false));
  if (type == "Whitespace")
    return splitting(Pattern(fmt::format(R"([{0}]+|[^{0}\s]+)", word_characters)), "Removed", /*inverted=*/true);
  if (type == "WhitespaceSplit") return at_spaces();
  if (type != "Sequence") fail_on_part("pre-tokenizer", type);
  std::vector<PreTokenizer> steps;
  for (const Spec& step : spec.at("pretokenizers")) steps.push_back(make_pre_tokenizer(step));
  return splitters_in_turn(std::move(steps));
}

}  // namespace

PreTokenizer make_pre_tokenizers(const Spec& spec) {
  const auto is_metaspace = [](const Spec& step) { return field_or<std::string>(step, "type", "") == "Metaspace"; };
  if (is_metaspace(field_or(spec, "piece_normalizer", Spec())) &&
      std::ranges::any_of(steps_of_stage(field_or(spec, "pre_tokenizer", Spec()), "pretokenizers"), is_metaspace))
    fail_on_part("pre-tokenizer", "Metaspace after another");
  std::vector steps{make_piece_normalizer(field_or(spec, "piece_normalizer", Spec())),
                    make_pre_tokenizer(field_or(spec, "pre_tokenizer", Spec()))};
  if (field_or(spec.at("model"), "byte_level", false)) steps.emplace_back(in_byte_spelling);
  return splitters_in_turn(std::move(steps));
}

Pattern pattern_of(const Spec& spec) {
  const Spec& pattern = spec.at("pattern");
  if (!pattern.contains("Regex")) return Pattern::literal(pattern.at("String").get<std::string>());
  const Spec& regex = pattern.at("Regex");
  if (regex.is_string()) return Pattern(regex.get<std::string>());
  const auto syntax = field_or<std::string>(regex, "syntax", "fancy_regex");
  if (syntax != "oniguruma" && syntax != "fancy_regex") fail_on_part("syntax of patterns", syntax);
  return Pattern(regex.at("pattern").get<std::string>(),
                 syntax == "oniguruma" ? Pattern::Dialect::oniguruma : Pattern::Dialect::rust);
}

}  // namespace onnxquant
