#include "report/task_metric_view.h"

namespace onnxquant {
namespace {

struct MetricTraits {
  std::string_view name;
  std::string_view title;
  std::string_view unit;
  double poor_drop = 0;
};

const MetricTraits& traits_of(const TaskMetric& metric) {
  // One changed word changes all that a model writes after it, so free text differs far more than a transcript.
  static constexpr auto table = std::to_array<MetricTraits>({{"wer", "word error rate", "word", 3},
                                                             {"agreement", "text agreement", "word", 25},
                                                             {"top1", "top-1 accuracy", "label", 3}});
  return table.at(static_cast<std::size_t>(metric.kind));
}

// Returns how many words or labels make up so many points of the metric.
double units_in(double points, const TaskMetric& metric) { return points * static_cast<double>(metric.count) / 100; }

std::string_view ways_to_drop_less(const Outcome& outcome, const Options& options) {
  if (!options.variants.empty()) return "The wider variants are more accurate; see --variants.";
  const Options& first = outcome.graphs.empty() ? options : outcome.graphs.front().options;
  if (first.precision == Precision::w8a32) return "Try -p fp16.";
  return options.target ? "Try -p w8a32, or more samples." : "Try --target cpu, or -p w8a32.";
}

}  // namespace

std::string_view title_of(const TaskMetric& metric) { return traits_of(metric).title; }

std::string change_of(const TaskMetric& metric) {
  if (!metric.has_labels) {
    return fmt::format("{} against the float model is {:.1f}%, on {}", title_of(metric), metric.percent.after,
                       counted(metric.count, traits_of(metric).unit));
  }
  return fmt::format("{} goes from {:.1f}% to {:.1f}%, on {}", title_of(metric), metric.percent.before,
                     metric.percent.after, counted(metric.count, traits_of(metric).unit));
}

bool drops_too_much(const TaskMetric& metric, const Options& options) {
  if (constexpr double rounding = 1e-9; options.max_drop) return metric.drop() > *options.max_drop + rounding;
  // Two changed words or labels are chance, however few there are.
  return metric.drop() > traits_of(metric).poor_drop && units_in(metric.drop(), metric) > 2.5;
}

bool surely_drops_too_much(const TaskMetric& metric, const Options& options) {
  if (options.max_drop) return drops_too_much(metric, options);
  // A count of chance events strays by about its square root.
  const double changed = units_in(std::max(metric.drop(), 0.0), metric);
  return changed - (2 * std::sqrt(changed)) > units_in(traits_of(metric).poor_drop, metric);
}

std::string task_metric_line(const Outcome& outcome) {
  if (!outcome.task_metric) return "";
  const TaskMetric& metric = *outcome.task_metric;
  std::string title(title_of(metric));
  title.front() = static_cast<char>(std::toupper(title.front()));
  return fmt::format("{} against {}, on {} in {}: {}{:.1f}%\n", title,
                     metric.has_labels ? "--labels" : "the float model", counted(metric.count, traits_of(metric).unit),
                     counted(outcome.checked_samples, outcome.checked_on),
                     metric.has_labels ? fmt::format("{:.1f}% -> ", metric.percent.before) : "", metric.percent.after);
}

Json task_metric_json(const std::optional<TaskMetric>& metric) {
  if (!metric) return nullptr;
  return {{"name", traits_of(*metric).name},
          {"before", metric->percent.before},
          {"after", metric->percent.after},
          {"unit", "percent"},
          {"against", metric->has_labels ? "labels" : "float"},
          {"count", metric->count}};
}

std::optional<std::string> missed_max_drop(const Outcome& outcome, const Options& options) {
  const std::optional<TaskMetric>& metric = outcome.task_metric;
  if (!options.max_drop || outcome.trade_off) return std::nullopt;
  if (!metric || metric->count == 0)
    return "--max-drop: there was no word to compare. No model was written.\nPass real samples with --data or "
           "--eval-data.";
  if (metric->doubt)
    return fmt::format("--max-drop: --labels do not fit, so no drop can be measured: {} No model was written.",
                       *metric->doubt);
  if (!drops_too_much(*metric, options)) return std::nullopt;
  return fmt::format("the {}, and --max-drop allows {} points. No model was written.\n{}", change_of(*metric),
                     *options.max_drop, ways_to_drop_less(outcome, options));
}

void advise_on_task_metric(const Outcome& outcome, const Options& options, Log& log) {
  if (!outcome.task_metric) return;
  const TaskMetric& metric = *outcome.task_metric;
  const std::string start = outcome.name.empty() ? "The" : fmt::format("With {}, the", outcome.name);
  if (metric.doubt) log.warn("--labels do not fit, so the {} means nothing: {}", title_of(metric), *metric.doubt);
  if (metric.count == 0) log.warn("{} {} means nothing, since there was no word to compare.", start, title_of(metric));
  if (!options.max_drop && drops_too_much(metric, options))
    log.warn("{} {}. {}", start, change_of(metric), ways_to_drop_less(outcome, options));
}

}  // namespace onnxquant
