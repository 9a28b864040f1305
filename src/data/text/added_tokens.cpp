#include "data/text/added_tokens.h"

#include <algorithm>

namespace onnxquant {
namespace {

std::size_t matched_length(const Pattern& pattern, std::string_view text) {
  const auto matches = pattern.find_all(text);
  return matches.empty() ? 0 : matches[0].end - matches[0].first;
}

bool stands_alone(std::string_view before, std::string_view after) {
  static const Pattern ends_in_word(fmt::format(R"([{}]\z)", word_characters));
  static const Pattern starts_with_word(fmt::format(R"(\A[{}])", word_characters));
  return matched_length(ends_in_word, before) == 0 && matched_length(starts_with_word, after) == 0;
}

}  // namespace

AddedTokens::AddedTokens(const Spec& tokens, const Normalizer& normalizer, bool is_version_2)
    : is_version_2_(is_version_2) {
  for (const Spec& token : tokens) {
    if (field_or(token, "normalized", false) != static_cast<bool>(normalizer)) continue;
    const auto written = token.at("content").get<std::string>();
    const std::string content = normalizer ? normalizer(written) : written;
    if (content.empty()) continue;
    tokens_[content] = {.id = token.at("id").get<std::int64_t>(),
                        .single_word = field_or(token, "single_word", false),
                        .strips_left = field_or(token, "lstrip", false),
                        .strips_right = field_or(token, "rstrip", false)};
    lengths_.push_back(content.size());
  }
  std::ranges::sort(lengths_, std::greater{});
  lengths_.erase(std::ranges::unique(lengths_).begin(), lengths_.end());
}

void AddedTokens::split(const Piece& piece, Ids& ids, const std::function<void(const Piece&)>& rest) const {
  static const Pattern trailing_space(R"(\s+\z)");
  static const Pattern leading_space(R"(\A\s+)");
  const std::string_view text = piece.text;
  std::size_t done = 0;
  const auto hand_on = [&](std::size_t end) {
    if (end > done) rest(piece.part(done, end));
  };
  for (std::size_t at = 0; at < text.size();) {
    auto found = tokens_.end();
    for (auto length = lengths_.begin(); length != lengths_.end() && found == tokens_.end(); ++length)
      found = tokens_.find(piece.text.substr(at, *length));
    const std::size_t first = at;
    at += found == tokens_.end() ? 1 : found->first.size();
    if (found == tokens_.end()) continue;
    if (found->second.single_word && !stands_alone(text.substr(0, first), text.substr(at))) {
      if (is_version_2_) at = first + 1;
      continue;
    }

    const Token& token = found->second;
    hand_on(first - (token.strips_left ? matched_length(trailing_space, text.substr(0, first)) : 0));
    const std::size_t end = at + (token.strips_right ? matched_length(leading_space, text.substr(at)) : 0);
    // A token of white space may have been stripped along with the one before it.
    if (!token.strips_left || done < end) ids.push_back(token.id);
    done = end;
    if (is_version_2_) at = end;
  }
  hand_on(text.size());
}

}  // namespace onnxquant
