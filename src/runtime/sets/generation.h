#pragma once

#include "data/text/tokenizer_files.h"
#include "model/passes/decoder.h"

namespace onnxquant {

/// How an encoder-decoder model writes its answer.
struct Generation {
  TokenIds opening;    ///< The tokens that every answer starts with.
  TokenIds languages;  ///< If there are any, the most likely of them follows, as Whisper detects the language.
  TokenIds after_language;
  TokenIds endings;
  TokenIds suppressed;
  TokenIds suppressed_at_start;
  std::size_t most_tokens = 0;  ///< This counts the prompt too.
};

/// Reads generation_config.json, and takes what that lacks from config.json or genai_config.json. It is a usage error
/// if none of them names the decoder's first token.
Generation read_generation(const FileFinder& find);

}  // namespace onnxquant
