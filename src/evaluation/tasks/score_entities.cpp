#include <fmt/ranges.h>

#include "base/error.h"
#include "evaluation/metrics/entities.h"
#include "evaluation/metrics/top1.h"
#include "evaluation/tasks/tasks.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Ids = std::vector<std::int64_t>;

// The tokens of one text that are not special, each with the tag that a model gives it.
struct TaggedTokens {
  Ids ids;
  std::vector<std::string> tags;
};

// An answer is (2, texts, tokens), with the ids first and the classes second.
std::vector<TaggedTokens> texts_in(const Tensor& answer, const Tagger& tagger) {
  if (answer.size() == 0) return {};
  const std::span values = answer.values<std::int64_t>();
  std::vector<TaggedTokens> texts(static_cast<std::size_t>(answer.shape()[1]));
  for (std::size_t at = 0; at < values.size() / 2; ++at) {
    if (tagger.detokenize(values.subspan(at, 1)).empty()) continue;
    TaggedTokens& text = texts[at / static_cast<std::size_t>(answer.shape()[2])];
    const auto tag = tagger.tags.find(values[(values.size() / 2) + at]);
    text.ids.push_back(values[at]);
    text.tags.push_back(tag == tagger.tags.end() ? "O" : tag->second);
  }
  return texts;
}

// The tags of a text's words, and the token with which each word starts.
struct Words {
  std::vector<std::string> tags;
  std::vector<std::size_t> starts;

  // A word that was cut off, or has no known token, has no tag.
  [[nodiscard]] std::vector<std::string> tagged_by(const TaggedTokens& tokens) const {
    std::vector<std::string> found;
    for (std::size_t at = 0; at < starts.size(); ++at) {
      const bool has_token =
          starts[at] < tokens.tags.size() && (at + 1 == starts.size() || starts[at] < starts[at + 1]);
      found.push_back(has_token ? tokens.tags[starts[at]] : "O");
    }
    return found;
  }
};

Words words_by_float(const TaggedTokens& tokens, const Tagger& tagger) {
  Words words;
  for (std::size_t at = 0; at < tokens.ids.size(); ++at) {
    if (at == 0 || tagger.detokenize({&tokens.ids[at], 1}).starts_with(' ')) words.starts.push_back(at);
  }
  words.tags = words.tagged_by(tokens);
  return words;
}

// Returns the labelled sentences by their tokens. A word's first token follows those of the words before it.
std::map<Ids, Words> index_sentences(std::span<const TaggedSentence> sentences, const Tagger& tagger,
                                     const TextEncoder& encoder) {
  const auto tokens_of = [&](std::span<const std::string> words) {
    Ids ids = encoder.tokenizer.plain_ids(fmt::to_string(fmt::join(words, " ")));
    std::erase_if(ids, [&](std::int64_t id) { return tagger.detokenize({&id, 1}).empty(); });
    return ids;
  };
  std::map<Ids, Words> index;
  for (const auto& [words, tags] : sentences) {
    Words labelled{tags};
    for (std::size_t at = 0; at < words.size(); ++at)
      labelled.starts.push_back(tokens_of(std::span(words).first(at)).size());
    index.try_emplace(tokens_of(words), std::move(labelled));
  }
  return index;
}

// A sample that was cut short is the start of its sentence.
const Words* find_sentence(const std::map<Ids, Words>& sentences, const Ids& ids) {
  const auto found = sentences.lower_bound(ids);
  const bool fits = found != sentences.end() && found->first.size() >= ids.size() &&
                    std::equal(ids.begin(), ids.end(), found->first.begin());
  return fits && !ids.empty() ? &found->second : nullptr;
}

}  // namespace

Scoring score_entities(Tagger tagger, std::span<const TaggedSentence> labels,
                       const std::optional<TextEncoder>& encoder) {
  auto answer = [name = tagger.ids](const Feed& sample, std::span<const Tensor> outputs) {
    const Tensor& ids = sample.at(name);
    const Tensor& logits = outputs.front();
    if (logits.rank() != 3 || ids.shape() != Shape{logits.shape()[0], logits.shape()[1]}) return Tensor();
    Ids values = to_integers(ids);
    std::ranges::copy(likeliest_classes(logits), std::back_inserter(values));
    return Tensor::of({2, ids.shape()[0], ids.shape()[1]}, std::move(values));
  };
  auto sentences = labels.empty() ? std::map<Ids, Words>{} : index_sentences(labels, tagger, *encoder);
  auto score = [tagger = std::move(tagger), sentences = std::move(sentences)](
                   const Samples& /*samples*/, std::span<const BeforeAfter<Tensor>> answers) {
    TaskMetric metric{.row = &metric_named("f1"), .has_labels = !sentences.empty()};
    BeforeAfter<EntityCounts> counts;
    for (const auto& [before, after] : answers) {
      const std::vector<TaggedTokens> results = texts_in(after, tagger);
      for (std::size_t at = 0; const TaggedTokens& of_float : texts_in(before, tagger)) {
        const TaggedTokens& of_result = results.at(at++);
        const Words own = words_by_float(of_float, tagger);
        const Words* words = metric.has_labels ? find_sentence(sentences, of_float.ids) : &own;
        ++(words ? metric.samples : metric.unlabelled);
        if (!words) continue;
        counts.before.add(words->tags, words->tagged_by(of_float));
        counts.after.add(words->tags, words->tagged_by(of_result));
      }
    }
    if (metric.has_labels && metric.samples == 0)
      reject("--labels has none of the sentences that the result is checked on. Give the same file as --eval-data.");
    metric.value = {counts.before.f1(), counts.after.f1()};
    metric.count = counts.before.expected;
    if (metric.has_labels && metric.count == 0)
      reject("--labels has no entity in the sentences that the result is checked on.");
    if (constexpr double hopeless = 10; metric.value.before < hopeless)
      metric.doubt = fmt::format("the float model has only {:.1f}%. Check that the types of entities are its own.",
                                 metric.value.before);
    return metric.count > 0 ? std::optional(metric) : std::nullopt;
  };
  return {std::move(answer), std::move(score)};
}

}  // namespace onnxquant
