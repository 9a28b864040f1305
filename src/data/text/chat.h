#pragma once

#include "base/log.h"
#include "data/text/tokenizer_files.h"

namespace onnxquant {

struct Message {
  std::string role;  ///< It is in lower case, with `human` and `gpt` as `user` and `assistant`.
  std::string text;

  bool operator==(const Message&) const = default;
};
using Conversation = std::vector<Message>;

/// Parses JSON Lines of conversations, in OpenAI's or ShareGPT's form. Returns none if no line holds a list of
/// messages, and fails if only some do. `column` names the key of that list, if it has none of the usual names.
std::vector<Conversation> parse_conversations(std::string_view text, const std::string& column = "");

/// Writes conversations with the model's own turn markers. Chat templates are programs, which are not run here: the
/// common ones are recognized by their markers. Any other gets plain `role: text` lines, and a warning.
std::vector<std::string> render_conversations(std::span<const Conversation> conversations, const FileFinder& find,
                                              Log& log);

}  // namespace onnxquant
