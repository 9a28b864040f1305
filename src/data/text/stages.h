#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/error.h"
#include "base/json/json.h"
#include "data/text/unicode.h"

// The stages of a tokenizer, each built from its part of tokenizer.json. Only code in `text/` should use them.

namespace onnxquant {

/// A part of tokenizer.json, whose vocabulary has up to a million keys.
using Spec = SortedJson;
using Ids = std::vector<std::int64_t>;

/// This is Unicode's definition of a word character, which differs from Oniguruma's \w.
inline constexpr std::string_view word_characters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D})";

using Normalizer = std::function<std::string(std::string_view)>;

struct Piece {
  std::string text;
  std::size_t opening = 0;  ///< So many bytes at its start stem from the first character of the whole text.

  [[nodiscard]] Piece part(std::size_t first, std::size_t end) const {
    return {text.substr(first, end - first), opening - std::min(opening, first)};
  }
};
using PreTokenizer = std::function<std::vector<Piece>(const Piece&)>;

/// Appends the ids of one word.
using WordModel = std::function<void(std::string_view word, Ids& ids)>;

/// Builds all that lies between the normalizer and the model, from all of tokenizer.json.
PreTokenizer make_pre_tokenizers(const Spec& spec);

/// Builds a normalizer from SentencePiece's table of character replacements, which is given in Base64.
Normalizer make_character_map(const std::string& encoded);

/// Byte-level tokenizers write each byte as a printable character. These two convert to that spelling, and back.
std::string spell_bytes(std::string_view bytes);
std::string spelled_bytes(std::string_view spelling);

WordModel make_word_level(const Spec& spec);
WordModel make_word_piece(const Spec& spec);
WordModel make_byte_pairs(const Spec& spec);
WordModel make_unigram(const Spec& spec);

/// Builds the way back from ids to text, from all of tokenizer.json.
std::function<std::string(std::span<const std::int64_t>)> make_detokenizer(const Spec& spec);

template <typename T>
T field_or(const Spec& spec, const char* key, T fallback) {
  if (spec.contains(key) && !spec.at(key).is_null()) return spec.at(key).get<T>();
  return fallback;
}

/// Lists the steps of a stage, which may be null. A Sequence holds its own under `key`.
inline std::vector<Spec> steps_of_stage(const Spec& stage, const char* key) {
  if (stage.is_null()) return {};
  if (stage.at("type") != "Sequence") return std::vector<Spec>(1, stage);
  std::vector<Spec> steps;
  for (const Spec& step : stage.at(key)) std::ranges::move(steps_of_stage(step, key), std::back_inserter(steps));
  return steps;
}

/// Returns the pattern of a Split or a Replace.
Pattern pattern_of(const Spec& spec);

[[noreturn]] inline void fail_on_part(std::string_view kind, std::string_view name) {
  fail("the {} '{}' is not supported. Tokenize the text elsewhere, and pass the tensors with --data.", kind, name);
}

}  // namespace onnxquant
