#include "data/text/conll.h"

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {

bool is_entity_tag(std::string_view text) {
  const std::string tag = lower_case(text);
  return tag == "o" || (tag.size() > 2 && std::string_view("bieslu").find(tag[0]) != std::string_view::npos &&
                        (tag[1] == '-' || tag[1] == '_'));
}

std::string plain_tag(std::string_view tag) {
  std::string plain(tag);
  for (char& c : plain) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return plain;
}

std::optional<std::vector<TaggedSentence>> parse_conll(std::string_view text) {
  constexpr std::string_view gaps = " \t";
  std::vector<TaggedSentence> sentences(1);
  std::size_t tagged = 0;
  std::vector<std::size_t> untagged;
  for (std::size_t number = 0; const std::string_view whole : lines_of(text)) {
    ++number;
    const std::string_view line = trim(whole);
    const std::size_t last_gap = line.find_last_of(gaps);
    if (line.empty() || line.starts_with("-DOCSTART-")) {
      if (!sentences.back().words.empty()) sentences.emplace_back();
    } else if (last_gap != std::string_view::npos && is_entity_tag(line.substr(last_gap + 1))) {
      ++tagged;
      sentences.back().words.emplace_back(line.substr(0, line.find_first_of(gaps)));
      sentences.back().tags.push_back(plain_tag(line.substr(last_gap + 1)));
    } else if (tagged > 0 && !(line.starts_with('#') && sentences.back().words.empty())) {
      // A title or a header may come before the first word, and a comment before any sentence.
      untagged.push_back(number);
    }
  }
  if (tagged < 2 || tagged < 9 * untagged.size() || 3 * tagged < lines_of(text).size()) return std::nullopt;
  if (!untagged.empty())
    fail("line {} has no tag, such as O or B-PER, although the other lines are CoNLL.", untagged.front());
  if (sentences.back().words.empty()) sentences.pop_back();
  return sentences;
}

}  // namespace onnxquant
