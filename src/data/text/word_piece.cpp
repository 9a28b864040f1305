// WordPiece repeatedly takes the longest known prefix. If some part has no match, the whole word is unknown.
// WordLevel knows only whole words.

#include "data/text/vocabulary.h"

namespace onnxquant {

WordModel make_word_level(const Spec& spec) {
  return [vocabulary = Vocabulary(spec.at("vocab")), unknown = field_or<std::string>(spec, "unk_token", "<unk>")](
             std::string_view word, Ids& ids) {
    const auto id = vocabulary.find(std::string(word));
    ids.push_back(id ? *id : vocabulary.at(unknown));
  };
}

WordModel make_word_piece(const Spec& spec) {
  Vocabulary vocabulary(spec.at("vocab"));
  const std::int64_t unknown = vocabulary.at(field_or<std::string>(spec, "unk_token", "[UNK]"));
  return [vocabulary = std::move(vocabulary), unknown,
          prefix = field_or<std::string>(spec, "continuing_subword_prefix", "##"),
          longest = field_or<std::size_t>(spec, "max_input_chars_per_word", 100)](std::string_view word, Ids& ids) {
    const std::vector<std::string_view> letters = characters(word);
    const std::size_t before = ids.size();
    for (std::size_t first = 0; first < letters.size();) {
      std::size_t end = letters.size() > longest ? first : letters.size();
      const auto piece = [&] {
        return vocabulary.find((first > 0 ? prefix : "") + std::string(letters[first].begin(), letters[end - 1].end()));
      };
      while (end > first && !piece()) --end;
      if (end == first) {
        ids.resize(before);
        ids.push_back(unknown);
        return;
      }
      ids.push_back(*piece());
      first = end;
    }
  };
}

}  // namespace onnxquant
