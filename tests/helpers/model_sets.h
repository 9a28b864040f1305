#pragma once

#include "helpers/files.h"

namespace onnxquant {

/// Writes optimum's export of a model that translates the words of `write_word_tokenizer`, with random weights and a
/// tied table. It has an encoder, a decoder for the first step, one for the later steps, and the two merged. Its
/// answers have up to 7 words.
void write_translator(const Folder& folder, const std::string& name);

/// Replaces that folder's encoder by one that takes Whisper's features, of one second and 32 bands.
void make_it_listen(const Folder& folder, const std::string& name);

}  // namespace onnxquant
