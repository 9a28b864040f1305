#pragma once

#include <optional>
#include <unordered_map>

#include "data/text/stages.h"

namespace onnxquant {

/// Tokens such as [MASK] that are taken out of the text before it is cut into words.
class AddedTokens {
 public:
  /// Those of `tokens` that are looked for in normalized text, or the others, where `normalizer` is empty.
  AddedTokens(const Spec& tokens, const Normalizer& normalizer);

  /// Appends the ids of the tokens in `piece`, and lets `rest` append those of the text between them.
  void split(const Piece& piece, Ids& ids, const std::function<void(const Piece&)>& rest) const;

 private:
  struct Token {
    std::int64_t id = 0;
    bool single_word = false;
    bool strips_left = false;
    bool strips_right = false;
  };

  std::unordered_map<std::string, Token> tokens_;
  std::vector<std::size_t> lengths_;  // Falling.
};

}  // namespace onnxquant
