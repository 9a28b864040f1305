#include "evaluation/task_metric.h"

#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

// Returns how many words or labels make up so many points of the metric.
double units_in(double points, const TaskMetric& metric) { return points * static_cast<double>(metric.count) / 100; }

// Returns the samples that belong to one label each, and counts the files that have none.
std::vector<std::vector<std::size_t>> labelled_groups(const Labels& labels, const SampleSplit& samples,
                                                      std::size_t& unlabelled, Log& log) {
  const Dataset& dataset = *samples.check.dataset;
  const auto is_fitted = [&](std::size_t index) {
    return samples.checked_on == CheckedOn::held_out && std::ranges::binary_search(samples.calibration.indices, index);
  };
  std::vector<std::vector<std::size_t>> groups;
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
  if (groups.empty() && unlabelled > 0) reject_unlabelled_check();
  if (groups.empty())
    reject("--labels: no recording is held out whole, so no transcript applies. Pass others with --eval-data.");
  if (unlabelled > 0)
    log.warn("--labels leaves out {}, which the metric does not count.", counted(unlabelled, "checked file"));
  return groups;
}

}  // namespace

void reject_unlabelled_check() { reject("--labels has none of the files that the result is checked on."); }

std::string change_of(const TaskMetric& metric) {
  if (metric.row->is_command())
    return fmt::format("{} goes from {:.6g} to {:.6g}, which is worse by {:.3g}", metric.row->title,
                       metric.value.before, metric.value.after, metric.drop());
  if (!metric.has_labels) {
    return fmt::format("{} against the float model is {:.1f}%, on {}", metric.row->title, metric.value.after,
                       counted(metric.count, metric.row->unit));
  }
  return fmt::format("{} goes from {:.1f}% to {:.1f}%, on {}", metric.row->title, metric.value.before,
                     metric.value.after, counted(metric.count, metric.row->unit));
}

bool drops_too_much(const TaskMetric& metric, std::optional<double> max_drop) {
  if (constexpr double rounding = 1e-9; max_drop) return metric.drop() > *max_drop + rounding;
  // Two changed words or labels are chance, however few there are.
  return metric.drop() > metric.poor_drop() && units_in(metric.drop(), metric) > 2.5;
}

bool surely_drops_too_much(const TaskMetric& metric, std::optional<double> max_drop) {
  if (max_drop) return drops_too_much(metric, max_drop);
  // A count of chance events strays by about its square root.
  const double changed = units_in(std::max(metric.drop(), 0.0), metric);
  return changed - (2 * std::sqrt(changed)) > units_in(metric.poor_drop(), metric);
}

double TaskMetric::upper_bound_of_drop() const {
  // This is about the 90% bound of a Poisson count.
  const double changed = units_in(std::max(drop(), 0.0), *this);
  return std::min(100 * (changed + (1.3 * std::sqrt(changed)) + 2.3) / static_cast<double>(count),
                  std::max(drop(), 100.0));
}

TaskMetric TaskMetric::of(const Top1& top1) {
  if (top1.labelled == 0) reject_unlabelled_check();
  return {&metric_named("top1"),
          {100 * top1.reference(), 100 * top1.quantized()},
          true,
          top1.labelled,
          top1.doubt_about_labels(),
          top1.labelled,
          top1.predictions - top1.labelled};
}

TaskMetric compare_texts(const BothTexts& texts_of, const TaskCheck& task, const SampleSplit& samples,
                         const Executor& executor) {
  std::vector<std::vector<std::size_t>> groups;
  groups.reserve(samples.check.indices.size());
  for (const std::size_t index : samples.check.indices) groups.push_back({index});
  std::size_t unlabelled = 0;
  if (task.labels) groups = labelled_groups(*task.labels, samples, unlabelled, *executor.log);
  Samples run{samples.check.dataset};
  for (const auto& group : groups) run.indices.insert(run.indices.end(), group.begin(), group.end());
  std::vector<BeforeAfter<std::string>> texts(run.indices.size());
  executor.for_each(run, "Comparing the answers",
                    [&](std::size_t position, const Feed& feed) { texts[position] = texts_of(feed); });

  BeforeAfter<WordErrors> errors;
  for (std::size_t position = 0; const auto& group : groups) {
    BeforeAfter<std::string> whole;
    for (const auto& [before, after] : std::span(texts).subspan(position, group.size()))
      whole = {whole.before + ' ' + before, whole.after + ' ' + after};
    position += group.size();
    const std::string expected =
        task.labels ? *task.labels->texts_of(*run.dataset, group.front(), 1).front() : whole.before;
    errors.before.add(task.metric->count_errors(expected, whole.before));
    errors.after.add(task.metric->count_errors(expected, whole.after));
    if (whole.before != whole.after)
      executor.log->step(R"({}: "{}" became "{}")", run.dataset->describe(group.front()), trim(whole.before),
                         trim(whole.after));
  }
  TaskMetric metric{.row = task.metric,
                    .value = {errors.before.rate(), errors.after.rate()},
                    .has_labels = task.labels != nullptr,
                    .count = errors.before.words,
                    .samples = groups.size(),
                    .unlabelled = unlabelled};
  if (!task.metric->lower_is_better)
    metric.value = {std::max(100 - errors.before.rate(), 0.0), std::max(100 - errors.after.rate(), 0.0)};
  if (constexpr double hopeless = 90; task.is_speech && metric.value.before > hopeless)
    metric.doubt = fmt::format(
        "the float model has a word error rate of {:.0f}%. Check that they are these recordings' transcripts.",
        metric.value.before);
  return metric;
}

}  // namespace onnxquant
