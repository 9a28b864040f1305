#pragma once

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {

/// Shard `number` of `count` takes every `count`th item of a list. Numbers start at 1.
struct Shard {
  std::size_t number = 1;
  std::size_t count = 1;

  template <typename Item>
  [[nodiscard]] std::vector<Item> of(std::vector<Item> all) const {
    std::vector<Item> share;
    for (std::size_t at = 0; at < all.size(); ++at) {
      if (at % count == number - 1) share.push_back(std::move(all[at]));
    }
    return share;
  }
};

/// Parses `I/N`. An empty text gives the single shard that holds everything.
inline Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  const std::vector<std::string> parts = split(text, '/');
  const Shard shard{parse_number<std::size_t>(parts.front()).value_or(0),
                    parse_number<std::size_t>(parts.back()).value_or(0)};
  if (parts.size() != 2 || shard.number < 1 || shard.number > shard.count)
    reject("'{}' is not of the form I/N, with I from 1 to N.", text);
  return shard;
}

}  // namespace onnxquant
