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
  /// Losing more points than these gets a warning, against labels and against the float model's own answers.
  double poor_drop = 0;
  double poor_difference = 0;
  /// Compares two texts. It is null for a metric of other answers, which has a file in evaluation/tasks/.
  WordErrors (*count_errors)(const std::string& expected, const std::string& actual) = nullptr;

  [[nodiscard]] bool is_command() const { return name == "command"; }
};

inline const Metric& metric_named(std::string_view name) {
  // One changed word changes all that a model writes after it, so free text differs far more than a transcript.
  static constexpr auto table = std::to_array<Metric>({
      {"wer", "word error rate", "word", true, 3, 3, WordErrors::of},
      {"cer", "character error rate", "character", true, 1, 2, WordErrors::of_characters},
      {"agreement", "text agreement", "word", false, 25, 25, WordErrors::of},
      {"top1", "top-1 accuracy", "label", false, 3, 3},
      {"map", "mean average precision", "object", false, 3, 30},
      {"f1", "entity F1", "name", false, 2, 10},
      {"recall_at_10", "recall at 10", "hit", false, 20, 20},
      {"spearman", "Spearman correlation", "pair", false, 2, 2},
  });
  return table.at(static_cast<std::size_t>(std::ranges::find(table, name, &Metric::name) - table.begin()));
}

/// The figure that --metric-command prints, in its own units.
inline const Metric& command_metric(bool lower_is_better) {
  static constexpr std::array<Metric, 2> both{{{"command", "figure of --metric-command", "run", false},
                                               {"command", "figure of --metric-command", "run", true}}};
  return both.at(lower_is_better ? 1 : 0);
}

}  // namespace onnxquant
