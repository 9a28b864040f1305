#pragma once

#include <optional>
#include <unordered_map>

#include "data/text/stages.h"

namespace onnxquant {

class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(const Spec& ids_by_token) {
    for (const auto& [token, id] : ids_by_token.items()) add(token, id.get<std::int64_t>());
  }

  void add(const std::string& token, std::int64_t id) { ids_[token] = id; }

  [[nodiscard]] std::optional<std::int64_t> find(const std::string& token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] std::int64_t at(const std::string& token) const {
    if (!ids_.contains(token)) fail("the token '{}' is not in the vocabulary.", token);
    return ids_.at(token);
  }

  /// Returns the id of a byte token, such as `<0x41>`, for each byte of `text`, or nothing if any token is missing.
  [[nodiscard]] Ids bytes_of(std::string_view text) const {
    Ids ids;
    for (const char byte : text) {
      const auto id = find(fmt::format("<0x{:02X}>", static_cast<std::uint8_t>(byte)));
      if (!id) return {};
      ids.push_back(*id);
    }
    return ids;
  }

 private:
  std::unordered_map<std::string, std::int64_t> ids_;
};

}  // namespace onnxquant
