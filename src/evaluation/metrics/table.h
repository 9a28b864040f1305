#pragma once

#include <algorithm>
#include <array>

#include "evaluation/metrics/words.h"

namespace onnxquant {

/// A figure in percent by which a model's own field judges it. The check, the gates, rescue and the report take any
/// row.
struct Metric {
  std::string_view name;  ///< The report has this one, and the summary the title.
  std::string_view title;
  std::string_view unit;
  bool lower_is_better = false;
  double poor_drop = 0;  ///< Losing more points than this gets a warning.
  /// Compares two answers. It is null for a metric that the `Evaluator` takes from the outputs themselves.
  WordErrors (*count_errors)(const std::string& expected, const std::string& actual) = nullptr;
};

inline const Metric& metric_named(std::string_view name) {
  // One changed word changes all that a model writes after it, so free text differs far more than a transcript.
  static constexpr auto table = std::to_array<Metric>({
      {"wer", "word error rate", "word", true, 3, WordErrors::of},
      {"agreement", "text agreement", "word", false, 25, WordErrors::of},
      {"top1", "top-1 accuracy", "label", false, 3},
  });
  return table.at(static_cast<std::size_t>(std::ranges::find(table, name, &Metric::name) - table.begin()));
}

}  // namespace onnxquant
