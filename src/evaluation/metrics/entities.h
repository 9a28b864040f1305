#pragma once

#include <span>
#include <string>

namespace onnxquant {

/// Counts named entities in tags such as B-PER, I-PER and O. One is right only with the same words and the same type.
struct EntityCounts {
  std::size_t expected = 0;
  std::size_t actual = 0;
  std::size_t right = 0;

  /// Adds a sentence, with a tag for each word.
  void add(std::span<const std::string> expected_tags, std::span<const std::string> actual_tags);

  /// It is in percent.
  [[nodiscard]] double f1() const {
    return right == 0 ? 0 : 200 * static_cast<double>(right) / static_cast<double>(expected + actual);
  }
};

}  // namespace onnxquant
