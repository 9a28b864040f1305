#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxquant {

struct TaggedSentence {
  std::vector<std::string> words;
  std::vector<std::string> tags;  ///< They are in upper case.
};

/// Whether a text is O, or has the form of B-PER.
bool is_entity_tag(std::string_view text);

/// Returns such a tag in upper case.
std::string plain_tag(std::string_view tag);

/// Parses CoNLL's format: a word and last its tag on each line, and an empty line after each sentence. Returns nothing
/// if the text is not in that format, and fails if most of it is.
std::optional<std::vector<TaggedSentence>> parse_conll(std::string_view text);

}  // namespace onnxquant
