#pragma once

#include <array>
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
  std::optional<std::int64_t> mask_id;
  bool splits_pairs = false;  ///< Whether the two texts of a pair become two rows of a batch.
  bool masks_tokens = false;  ///< Whether some tokens of each text are replaced by `mask_id`, as for fill-mask.
};

/// Returns the path of the file with this name that goes with a model, or nullopt if there is none.
using FileFinder = std::function<std::optional<std::filesystem::path>(const std::string& name)>;

/// Loads tokenizer.json, or else a WordPiece vocab.txt. Returns nullopt if neither exists.
std::optional<TextEncoder> load_text_encoder(const FileFinder& find);

/// Returns the most tokens that the model takes, if its configs state that.
std::optional<std::size_t> stated_length(const FileFinder& find);

/// Turns token ids into text, without the special tokens. Only its words are exact, and not the spaces between them.
using Detokenizer = std::function<std::string(std::span<const std::int64_t> ids)>;

/// Loads tokenizer.json, or else vocab.json. Returns an empty function if neither exists.
Detokenizer load_detokenizer(const FileFinder& find);

/// The names of all files beside a model that decide its samples.
inline constexpr std::array sample_config_names{
    "config.json",    "generation_config.json", "preprocessor_config.json", "processor_config.json",
    "tokenizer.json", "tokenizer_config.json",  "chat_template.jinja",      "vocab.json",
    "vocab.txt"};

}  // namespace onnxquant
