#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/json/json.h"

namespace onnxquant {

struct Tokens {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> type_ids;
};

/// Produces the same ids as the Hugging Face `tokenizers` library does for a tokenizer.json. An unsupported part of
/// that file is an error that names the part. Copies share their tables.
class Tokenizer {
 public:
  explicit Tokenizer(const SortedJson& spec);

  /// Encodes a text or a pair, with the template's special tokens. Truncates to `longest` ids, the longer text first.
  [[nodiscard]] Tokens encode(std::span<const std::string> texts, std::size_t longest, bool cuts_left = false) const;

  /// Encodes a text without the template's special tokens.
  [[nodiscard]] std::vector<std::int64_t> plain_ids(const std::string& text) const;
  /// Returns the special tokens that the template puts before a text.
  [[nodiscard]] std::vector<std::int64_t> opening_ids() const;

 private:
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

}  // namespace onnxquant
