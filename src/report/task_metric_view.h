#pragma once

#include "base/json/json_file.h"
#include "report/outcome.h"

namespace onnxquant {

/// Returns a name such as `word error rate`.
std::string_view title_of(const TaskMetric& metric);

/// Describes how the metric has changed, to follow "the".
std::string change_of(const TaskMetric& metric);

/// Whether the metric has lost more than --max-drop allows, or without that, enough for a warning.
bool drops_too_much(const TaskMetric& metric, const Options& options);

/// It is like `drops_too_much`, but without a gate the loss must be larger than chance explains on so few words.
bool surely_drops_too_much(const TaskMetric& metric, const Options& options);

/// Returns the summary's line, or nothing if the outcome has no task metric.
std::string task_metric_line(const Outcome& outcome);

Json task_metric_json(const std::optional<TaskMetric>& metric);

/// Returns the error message if the result misses --max-drop, or if nothing could be measured for it.
std::optional<std::string> missed_max_drop(const Outcome& outcome, const Options& options);

/// Warns of labels that do not fit, and of a large drop that no gate covers.
void advise_on_task_metric(const Outcome& outcome, const Options& options, Log& log);

}  // namespace onnxquant
