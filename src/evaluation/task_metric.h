#pragma once

#include "data/sources/open_samples.h"
#include "evaluation/evaluator.h"
#include "evaluation/metrics/table.h"

namespace onnxquant {

/// The value of a `Metric`, for the float model and for the result.
struct TaskMetric {
  const Metric* row = &metric_named("wer");
  BeforeAfter<double> value;  ///< It is in percent, except for that of a command.
  bool has_labels = false;
  std::size_t count = 0;  ///< The number of words, labels or other units behind it.
  /// A sentence that says why the labels seem not to be the model's, if they do.
  std::optional<std::string> doubt;
  std::size_t samples = 0;     ///< The number of samples or recordings that were compared.
  std::size_t unlabelled = 0;  ///< The number of others, which the labels leave out.

  static TaskMetric of(const Top1& top1);

  /// Returns the points that the result has lost.
  [[nodiscard]] double drop() const {
    return row->lower_is_better ? value.after - value.before : value.before - value.after;
  }
  [[nodiscard]] double poor_drop() const { return has_labels ? row->poor_drop : row->poor_difference; }
  /// Returns a drop that other samples are unlikely to exceed.
  [[nodiscard]] double upper_bound_of_drop() const;
};

/// Throws the usage error for labels that cover none of the checked files.
[[noreturn]] void reject_unlabelled_check();

/// Describes how the metric has changed, to follow "the".
std::string change_of(const TaskMetric& metric);

/// Whether the metric has lost more than `max_drop`, or without that, enough for a warning.
bool drops_too_much(const TaskMetric& metric, std::optional<double> max_drop);

/// It is like `drops_too_much`, but without a gate the loss must be larger than chance explains on so few words.
bool surely_drops_too_much(const TaskMetric& metric, std::optional<double> max_drop);

/// Scores a model by small answers, such as boxes, which are taken from its outputs while the check runs.
struct Scoring {
  /// Several threads may call it at once.
  std::function<Tensor(const Feed& sample, std::span<const Tensor> outputs)> answer;
  /// Takes the float model's answer to each sample and the result's. Returns nothing if they are too few to score.
  std::function<std::optional<TaskMetric>(const Samples& samples, std::span<const BeforeAfter<Tensor>> answers)> score;
};

/// What the check needs to measure a `TaskMetric`.
struct TaskCheck {
  std::shared_ptr<const Labels> labels;
  /// These two are set if the model's answers are text.
  Detokenizer detokenize;
  const Metric* metric = nullptr;
  bool is_speech = false;
  std::optional<Scoring> scoring;
};

/// Returns the float model's text for a sample, and the result's. Several threads may call it at once.
using BothTexts = std::function<BeforeAfter<std::string>(const Feed& sample)>;

/// Scores the texts on the samples of the check. A transcript is for a whole recording, so with labels all its windows
/// are run, and one that has a window among the calibration samples does not count.
TaskMetric compare_texts(const BothTexts& texts_of, const TaskCheck& task, const SampleSplit& samples,
                         const Executor& executor);

}  // namespace onnxquant
