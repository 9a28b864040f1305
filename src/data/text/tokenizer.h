#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace onnxquant {

struct Tokens {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> type_ids;
};

/// Gives the ids that the `tokenizers` library gives for a tokenizer.json. A part that is not supported is an error
/// that names it. Copies share the tables.
class Tokenizer {
 public:
  explicit Tokenizer(const nlohmann::json& spec);

  /// One text or a pair, with the template's special tokens, and cut to `longest` from the longer text first.
  [[nodiscard]] Tokens encode(std::span<const std::string> texts, std::size_t longest, bool cuts_left = false) const;

 private:
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

}  // namespace onnxquant
