#include "search/tuner/trade_off.h"

#include <fmt/ranges.h>

namespace onnxquant {

std::string TradeOff::Point::role() const {
  std::vector<std::string_view> roles;
  if (is_float) roles.emplace_back("float");
  if (is_untuned) roles.emplace_back("untuned");
  if (is_baseline) roles.emplace_back("baseline");
  if (is_chosen) roles.emplace_back("chosen");
  return fmt::to_string(fmt::join(roles, ", "));
}

void TradeOff::rank() {
  std::ranges::stable_sort(candidates, {}, &Point::milliseconds);
  double best_db = -std::numeric_limits<double>::infinity();
  for (Point& candidate : candidates) {
    candidate.on_front = candidate.quality.sqnr_db > best_db;
    best_db = std::max(best_db, candidate.quality.sqnr_db);
  }
}

TradeOff make_trade_off(const RegionMap& map, const SearchOptions& options, const SearchResult& result,
                        double reference_ms) {
  TradeOff trade_off{.reference_ms = reference_ms,
                     .threshold = options.threshold,
                     .chosen = result.chosen,
                     .confirmed = result.confirmed,
                     .measurements = result.measurements.size(),
                     .resumed_measurements = options.earlier.size(),
                     .ran_out_of_time = result.ran_out_of_time};
  std::set<std::string> patterns;
  for (const Leaf& leaf : map.leaves) patterns.insert(leaf.signature);
  trade_off.patterns = patterns.size();

  for (const auto& [assignment, measured] : result.measurements) {
    if (!measured.timing) continue;
    trade_off.candidates.push_back({.assignment = assignment,
                                    .milliseconds = measured.timing->ratio * reference_ms,
                                    .quality = measured.quality,
                                    .size_bytes = measured.size_bytes,
                                    .is_float = assignment == uniform(map, Treatment::none),
                                    .is_untuned = assignment == uniform(map, Treatment::usual),
                                    .is_baseline = assignment == options.baseline,
                                    .is_chosen = assignment == result.chosen});
  }
  trade_off.rank();
  return trade_off;
}

}  // namespace onnxquant
