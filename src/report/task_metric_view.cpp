#include "report/task_metric_view.h"

#include "report/advice.h"

namespace onnxquant {

std::string ways_to_drop_less(const Outcome& outcome, const Options& options) {
  if (options.max_size) return "Try a higher --max-size.";
  if (!options.variants.empty()) return "The wider variants are more accurate; see --variants.";
  const Options& first = outcome.graphs.empty() ? options : outcome.graphs.front().options;
  if (first.precision == Precision::w8a32) return try_one_of(outcome, {"-p fp16"});
  return try_one_of(outcome, {first.target ? "" : "--target portable", "-p w8a32"});
}

std::string task_metric_line(const Outcome& outcome) {
  if (!outcome.task_metric) return "";
  const TaskMetric& metric = *outcome.task_metric;
  std::string title(metric.row->title);
  title.front() = static_cast<char>(std::toupper(title.front()));
  if (metric.row->is_command()) {
    return fmt::format("{}, after {}: {:.6g} -> {:.6g}\n", title, counted(metric.count, metric.row->unit),
                       metric.value.before, metric.value.after);
  }
  return fmt::format("{} against {}, on {} in {}: {}{:.1f}%\n", title,
                     metric.has_labels ? "--labels" : "the float model", counted(metric.count, metric.row->unit),
                     counted(outcome.checked_samples, outcome.checked_on),
                     metric.has_labels ? fmt::format("{:.1f}% -> ", metric.value.before) : "", metric.value.after);
}

Json task_metric_json(const std::optional<TaskMetric>& metric) {
  if (!metric) return nullptr;
  return {{"name", metric->row->name},
          {"before", metric->value.before},
          {"after", metric->value.after},
          {"unit", metric->row->is_command() ? Json() : Json("percent")},
          {"against", metric->row->is_command() ? Json() : Json(metric->has_labels ? "labels" : "float")},
          {"count", metric->count}};
}

void advise_on_task_metric(const Outcome& outcome, const Options& options, Log& log) {
  if (!outcome.task_metric || outcome.task_metric->row->is_command()) return;
  const TaskMetric& metric = *outcome.task_metric;
  const std::string start = outcome.name.empty() ? "The" : fmt::format("With {}, the", outcome.name);
  if (metric.doubt) log.warn("--labels do not fit, so the {} means nothing: {}", metric.row->title, *metric.doubt);
  if (metric.count == 0) log.warn("{} {} means nothing, since there was no word to compare.", start, metric.row->title);
  if (!options.max_drop && drops_too_much(metric, std::nullopt))
    log.warn("{} {}. {}", start, change_of(metric), ways_to_drop_less(outcome, options));
}

}  // namespace onnxquant
