#pragma once

#include "helpers/files.h"

namespace onnxquant {

struct DecoderShape {
  /// As optimum writes it, with a flag for the cache around that, or with onnxruntime-genai's fused operators.
  enum class Style { plain, merged, fused };
  Style style = Style::plain;
  std::int64_t width = 64;
  std::int64_t hidden = 96;
  std::int64_t vocabulary = 200;
  std::size_t layers = 2;
  std::int64_t experts = 0;  ///< With any, each layer has a mixture of them, two of which take each token.
};

/// Returns a language model with random weights, a key/value cache and a tied table. A few channels of each norm are
/// far larger than the rest, as in trained models.
Model tiny_decoder(const DecoderShape& shape = {});

/// Gives a model in the fused style a rotary embedding of 4096 positions. Its first pair of channels turns most slowly.
Model with_rotation(Model model);

/// Gives the first layer of a model in the fused style a cache of a sliding window of 16 tokens.
Model with_sliding_window(Model model);

/// Returns the model with all its float32 tensors in `type`.
Model in_type(Model model, ElementType type);

/// Writes a tokenizer into the folder `name`. Its words are `w0` to `w179`, and it starts each text with `[S]`.
void write_word_tokenizer(const Folder& folder, const std::string& name);

/// Returns lines of those words, of which a few are frequent.
std::string word_lines(std::size_t lines, std::uint64_t seed = 1);

}  // namespace onnxquant
