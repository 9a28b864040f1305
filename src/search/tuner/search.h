#pragma once

#include "search/tuner/latency_model.h"

namespace onnxquant {

struct SearchOptions {
  Threshold threshold;
  std::vector<Treatment> treatments{Treatment::usual};  ///< Beside none; `usual` comes first.
  std::optional<Assignment> baseline;
  PatternCosts known;
  /// Of an earlier search. What they hold is not measured again.
  Measurements earlier;
  /// Called after each new measurement.
  std::function<void(const Measurements&)> keep;
};

struct SearchResult {
  Assignment chosen;
  Quality confirmed;
  /// The finalists have their times from the race.
  Measurements measurements;
  std::size_t new_measurements = 0;
  PatternCosts costs;
  bool timed_all_patterns = false;
  bool ran_out_of_time = false;
};

/// Finds the fastest assignment that meets the bar, both in the search and on other samples. It is all float where no
/// other is at least as fast.
SearchResult search(const RegionMap& map, const SearchOptions& options, Bench& bench, Log& log);

}  // namespace onnxquant
