#pragma once

#include <filesystem>
#include <optional>

#include "data/text/tokenizer.h"

namespace onnxquant {

/// A tokenizer, with the padding and truncation settings from the model's config files.
struct TextEncoder {
  Tokenizer tokenizer;
  std::size_t longest = 0;
  std::int64_t padding_id = 0;
  bool pads_left = false;
  bool cuts_left = false;
};

/// Returns the path of the file with this name that goes with a model, or nullopt if there is none.
using FileFinder = std::function<std::optional<std::filesystem::path>(const std::string& name)>;

/// Loads tokenizer.json, or else a WordPiece vocab.txt. Returns nullopt if neither exists.
std::optional<TextEncoder> load_text_encoder(const FileFinder& find);

}  // namespace onnxquant
