#include "evaluation/metrics/words.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/text/unicode.h"
#include "evaluation/metrics/top1.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

std::vector<std::string> words_of(const std::string& text) {
  static const Pattern word(R"([\p{Han}\p{Hiragana}\p{Katakana}]|[\w'&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+)");
  static const Pattern curled("\u2019");
  const std::string plain = unicode_lower_case(curled.replace_all(to_normal_form(text, {.composed = true}), "'"));
  std::vector<std::string> words;
  for (const auto [first, end] : word.find_all(plain)) words.push_back(plain.substr(first, end - first));
  return words;
}

template <typename Word>
WordErrors errors_between(const std::vector<Word>& wanted, const std::vector<Word>& found) {
  // Each entry is the distance between the expected words so far and that many of the actual ones.
  std::vector<std::size_t> distances(found.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const Word& word : wanted) {
    std::size_t diagonal = distances[0]++;
    for (std::size_t at = 1; at < distances.size(); ++at) {
      const std::size_t replaced = diagonal + (word == found[at - 1] ? 0 : 1);
      diagonal = std::exchange(distances[at], std::min({replaced, distances[at] + 1, distances[at - 1] + 1}));
    }
  }
  return {distances.back(), wanted.size()};
}

}  // namespace

WordErrors WordErrors::of(const std::string& expected, const std::string& actual) {
  return errors_between(words_of(expected), words_of(actual));
}

WordErrors WordErrors::of_characters(const std::string& expected, const std::string& actual) {
  return errors_between(characters(trim(expected)), characters(trim(actual)));
}

void WordErrors::add(const WordErrors& other) {
  errors += other.errors;
  words += other.words;
}

std::vector<std::int64_t> ctc_tokens(const Tensor& logits) {
  if (logits.rank() != 3 || logits.shape()[2] == 0)
    fail("a CTC model gives (batch, frames, tokens), and this one {}.", to_string(logits.shape()));
  std::vector<std::int64_t> tokens = likeliest_classes(logits);
  // Only the first member of a batch counts.
  tokens.resize(std::min(tokens.size(), static_cast<std::size_t>(logits.shape()[1])));
  tokens.erase(std::ranges::unique(tokens).begin(), tokens.end());
  return tokens;
}

Tensor root_probabilities(const Tensor& logits) {
  std::vector<float> values = to_floats(logits);
  const auto width = static_cast<std::size_t>(logits.rank() == 0 ? 1 : logits.shape().back());
  for (std::size_t first = 0; first < values.size(); first += width) {
    const std::span row = std::span(values).subspan(first, width);
    const float highest = std::ranges::max(row);
    double sum = 0;
    for (float& value : row) {
      value = std::exp((value - highest) / 2);
      sum += value * value;
    }
    for (const auto factor = static_cast<float>(1 / std::sqrt(sum)); float& value : row) value *= factor;
  }
  return Tensor::of(logits.shape(), std::move(values));
}

}  // namespace onnxquant
