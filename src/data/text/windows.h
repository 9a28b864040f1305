#pragma once

#include <optional>

#include "data/text/tokenizer.h"

namespace onnxquant {

struct WindowOptions {
  std::size_t length = 0;  ///< The tokens of a window, which start with the tokenizer's opening ones.
  std::size_t count = 0;   ///< The most windows that are wanted.
  /// If it is set, the windows come from passages that are drawn from all of the text. Otherwise they follow its order.
  std::optional<std::uint64_t> seed;
  /// A text that fills fewer windows than this is cut into shorter ones.
  std::size_t fewest = 1;
};

/// Packs texts into windows of token ids, with a line break after each text. No two windows share a token, and only as
/// much is tokenized as they need. Returns none if there are fewer than two tokens.
std::vector<std::vector<std::int64_t>> pack_windows(std::span<const std::string> texts, const Tokenizer& tokenizer,
                                                    const WindowOptions& options);

}  // namespace onnxquant
