#pragma once

#include "search/tuner/latency_model.h"

namespace onnxquant {

struct SearchOptions {
  Threshold threshold;
  std::vector<Treatment> treatments{Treatment::usual};  ///< They exclude `none`, and `usual` comes first.
  std::optional<Assignment> baseline;
  PatternCosts known;
  /// The measurements of an earlier search, which are not repeated.
  Measurements earlier;
  /// It is called after each new measurement, so that the state can be saved.
  std::function<void(const Measurements&)> keep;
};

struct SearchResult {
  Assignment chosen;
  Quality confirmed;
  /// All measurements. The finalists' times are those of the final, longer timing.
  Measurements measurements;
  std::size_t new_measurements = 0;
  PatternCosts costs;
  bool timed_all_patterns = false;
  bool ran_out_of_time = false;
};

/// Finds the fastest assignment that meets the threshold, both on the search's samples and on held-out ones. The result
/// is all float if no other assignment is at least as fast.
SearchResult search(const RegionMap& map, const SearchOptions& options, Bench& bench, Log& log);

}  // namespace onnxquant
