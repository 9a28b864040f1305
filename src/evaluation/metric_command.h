#pragma once

#include "evaluation/task_metric.h"

namespace onnxquant {

/// Measures results by the user's own program, which runs with them in the place of their float models.
class MetricCommand {
 public:
  struct Settings {
    std::vector<std::string> words;
    bool lower_is_better = false;
    double timeout_seconds = 0;
  };

  /// Runs it on the float models, which lie at `sources`. Fails if it runs none of them.
  MetricCommand(Settings settings, std::span<const std::filesystem::path> sources, Log& log);

  /// `results` has an entry for each source. Where that is null, the float model stays.
  TaskMetric measure(std::span<const Model* const> results);

  /// Whether the program loads and runs the source with this number.
  [[nodiscard]] bool loads(std::size_t source) const { return loaded_.contains(identities_[source]); }

 private:
  double run(std::span<const Model* const> results);

  Settings settings_;
  Log* log_;
  std::vector<std::uint64_t> identities_;
  std::set<std::uint64_t> loaded_;
  double of_float_ = 0;
  std::size_t runs_ = 0;
};

/// Returns the number on the last line of a program's output.
std::optional<double> parse_metric(std::string_view output);

}  // namespace onnxquant
