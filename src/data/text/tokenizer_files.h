#pragma once

#include <filesystem>
#include <optional>

#include "data/text/tokenizer.h"

namespace onnxquant {

/// A tokenizer with what the model's other files say about its use.
struct TextEncoder {
  Tokenizer tokenizer;
  std::size_t longest = 0;
  std::int64_t padding_id = 0;
  bool pads_left = false;
  bool cuts_left = false;
};

/// The path of a model's file of this name, if it has one.
using FileFinder = std::function<std::optional<std::filesystem::path>(const std::string& name)>;

/// From tokenizer.json, or else a WordPiece vocab.txt; empty where there is neither.
std::optional<TextEncoder> load_text_encoder(const FileFinder& find);

}  // namespace onnxquant
