#pragma once

#include "base/json/json_file.h"
#include "report/outcome.h"

namespace onnxquant {

/// Returns the summary's line, or nothing if the outcome has no task metric.
std::string task_metric_line(const Outcome& outcome);

Json task_metric_json(const std::optional<TaskMetric>& metric);

/// Returns a sentence of advice for a metric that has dropped.
std::string ways_to_drop_less(const Outcome& outcome, const Options& options);

/// Warns of labels that do not fit, and of a large drop that no gate covers.
void advise_on_task_metric(const Outcome& outcome, const Options& options, Log& log);

}  // namespace onnxquant
