#include "base/error.h"
#include "data/text/unicode.h"
#include "evaluation/metrics/top1.h"
#include "evaluation/tasks/tasks.h"

namespace onnxquant {
namespace {

// Returns the text of each line of an answer, which has the likeliest class of each frame. Class 0 is CTC's blank.
std::vector<std::string> lines_in(const Tensor& answer, std::span<const std::string> alphabet) {
  if (answer.size() == 0) return {};
  const auto frames = static_cast<std::size_t>(answer.shape().back());
  const std::span classes = answer.values<std::int64_t>();
  std::vector<std::string> lines(classes.size() / frames);
  for (std::size_t at = 0; at < classes.size(); ++at) {
    const auto own = static_cast<std::size_t>(classes[at]);
    if (own == 0 || (at % frames > 0 && classes[at] == classes[at - 1])) continue;
    // A class without a known text only has to differ from the others, so it gets a character for private use.
    constexpr char32_t private_characters = 0xF0000;
    lines[at / frames] +=
        own < alphabet.size() ? alphabet[own] : character_of(private_characters + static_cast<char32_t>(own % 0x20000));
  }
  return lines;
}

}  // namespace

Scoring score_characters(std::vector<std::string> alphabet, std::shared_ptr<const Labels> labels) {
  const auto answer = [](const Feed& /*sample*/, std::span<const Tensor> outputs) {
    const Tensor& scores = outputs.front();
    return scores.rank() == 3 && scores.size() > 0
               ? Tensor::of({scores.shape()[0], scores.shape()[1]}, likeliest_classes(scores))
               : Tensor();
  };
  auto score = [alphabet = std::move(alphabet), labels = std::move(labels)](
                   const Samples& samples, std::span<const BeforeAfter<Tensor>> answers) {
    TaskMetric metric{.row = &metric_named("cer"), .has_labels = labels != nullptr};
    BeforeAfter<WordErrors> errors;
    for (std::size_t position = 0; position < answers.size(); ++position) {
      const std::vector<std::string> before = lines_in(answers[position].before, alphabet);
      std::vector<std::string> after = lines_in(answers[position].after, alphabet);
      after.resize(before.size());
      std::vector<std::optional<std::string>> expected(before.begin(), before.end());
      if (labels && !before.empty())
        expected = labels->texts_of(*samples.dataset, samples.indices[position], before.size());
      for (std::size_t line = 0; line < before.size(); ++line) {
        ++(expected[line] ? metric.samples : metric.unlabelled);
        if (!expected[line]) continue;
        errors.before.add(WordErrors::of_characters(*expected[line], before[line]));
        errors.after.add(WordErrors::of_characters(*expected[line], after[line]));
      }
    }
    if (labels && metric.samples == 0) reject_unlabelled_check();
    metric.value = {errors.before.rate(), errors.after.rate()};
    metric.count = errors.before.words;
    if (labels && metric.count == 0)
      reject("--labels has only empty texts for the files that the result is checked on.");
    if (constexpr double hopeless = 80; metric.value.before > hopeless)
      metric.doubt =
          fmt::format("the float model gets {:.0f}% of the characters wrong. Check the preprocessing and the texts.",
                      metric.value.before);
    return metric.count > 0 ? std::optional(metric) : std::nullopt;
  };
  return {answer, std::move(score)};
}

}  // namespace onnxquant
