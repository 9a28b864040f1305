#pragma once

#include <unordered_map>

#include "data/text/stages.h"

namespace onnxquant {

/// Tokens such as [MASK] that are matched in the text before it is split into words.
class AddedTokens {
 public:
  /// With a `normalizer`, takes the tokens that are matched in normalized text. Without one, takes all the others.
  AddedTokens(const Spec& tokens, const Normalizer& normalizer, bool is_version_2);

  /// Appends the ids of the added tokens in `piece`, and calls `rest` to append the ids of the text between them.
  void split(const Piece& piece, Ids& ids, const std::function<void(const Piece&)>& rest) const;

 private:
  struct Token {
    std::int64_t id = 0;
    bool single_word = false;
    bool strips_left = false;
    bool strips_right = false;
  };

  std::unordered_map<std::string, Token> tokens_;
  std::vector<std::size_t> lengths_;  // The distinct lengths of the tokens, longest first.
  // The library that writes version 2.0 searches on behind the white space that a token has stripped, and from the
  // second byte of a match that is no single word.
  bool is_version_2_;
};

}  // namespace onnxquant
