#include "evaluation/task_metric.h"

#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "evaluation/metrics/words.h"

namespace onnxquant {
namespace {

// Returns the samples that belong to one label each.
std::vector<std::vector<std::size_t>> labelled_groups(const Labels& labels, const SampleSplit& samples, Log& log) {
  const Dataset& dataset = *samples.check.dataset;
  const auto is_fitted = [&](std::size_t index) {
    return samples.checked_on == CheckedOn::held_out && std::ranges::binary_search(samples.calibration.indices, index);
  };
  std::vector<std::vector<std::size_t>> groups;
  std::size_t unlabelled = 0;
  for (std::size_t end = 0; const std::size_t index : samples.check.indices) {
    if (index < end) continue;
    const auto is_same_file = [&, own = dataset.files(index)](std::size_t other) {
      return !own.empty() && dataset.files(other) == own;
    };
    std::size_t first = index;
    while (first > 0 && is_same_file(first - 1)) --first;
    for (end = index + 1; end < dataset.size() && is_same_file(end);) ++end;
    std::vector<std::size_t> group(end - first);
    std::iota(group.begin(), group.end(), first);
    std::erase_if(group, [&](std::size_t other) { return other != index && dataset.defect(other); });
    if (!labels.texts_of(dataset, index, 1).front()) {
      ++unlabelled;
    } else if (std::ranges::none_of(group, is_fitted)) {
      groups.push_back(std::move(group));
    }
  }
  if (groups.empty() && unlabelled > 0) reject("--labels has none of the files that the result is checked on.");
  if (groups.empty())
    reject("--labels: no recording is held out whole, so no transcript applies. Pass others with --eval-data.");
  if (unlabelled > 0)
    log.warn("--labels leaves out {}, which the word error rate does not count.", counted(unlabelled, "checked file"));
  return groups;
}

}  // namespace

TaskMetric TaskMetric::of(const Top1& top1) {
  if (top1.labelled == 0) reject("--labels has none of the files that the result is checked on.");
  return {Kind::top1, {100 * top1.reference(), 100 * top1.quantized()}, true, top1.labelled, top1.doubt_about_labels()};
}

TaskMetric compare_texts(const BothTexts& texts_of, const TaskCheck& task, const SampleSplit& samples,
                         const Executor& executor) {
  std::vector<std::vector<std::size_t>> groups;
  groups.reserve(samples.check.indices.size());
  for (const std::size_t index : samples.check.indices) groups.push_back({index});
  if (task.labels) groups = labelled_groups(*task.labels, samples, *executor.log);
  Samples run{samples.check.dataset};
  for (const auto& group : groups) run.indices.insert(run.indices.end(), group.begin(), group.end());
  std::vector<BeforeAfter<std::string>> texts(run.indices.size());
  executor.for_each(run, "Comparing the answers",
                    [&](std::size_t position, const Feed& feed) { texts[position] = texts_of(feed); });

  BeforeAfter<WordErrors> errors;
  for (std::size_t position = 0; const auto& group : groups) {
    BeforeAfter<std::string> whole;
    for (const auto& [before, after] :
         std::span(texts).subspan(std::exchange(position, position + group.size()), group.size()))
      whole = {whole.before + ' ' + before, whole.after + ' ' + after};
    const std::string expected =
        task.labels ? *task.labels->texts_of(*run.dataset, group.front(), 1).front() : whole.before;
    errors.before.add(WordErrors::of(expected, whole.before));
    errors.after.add(WordErrors::of(expected, whole.after));
    if (whole.before != whole.after)
      executor.log->step(R"({}: "{}" became "{}")", run.dataset->describe(group.front()), trim(whole.before),
                         trim(whole.after));
  }
  TaskMetric metric{.percent = {errors.before.rate(), errors.after.rate()},
                    .has_labels = task.labels != nullptr,
                    .count = errors.before.words};
  if (!task.is_speech && !task.labels) {
    metric.kind = TaskMetric::Kind::agreement;
    metric.percent = {100, std::max(100 - errors.after.rate(), 0.0)};
  }
  if (constexpr double hopeless = 90; task.is_speech && metric.percent.before > hopeless)
    metric.doubt = fmt::format(
        "the float model has a word error rate of {:.0f}%. Check that they are these recordings' transcripts.",
        metric.percent.before);
  return metric;
}

}  // namespace onnxquant
