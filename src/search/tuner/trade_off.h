#pragma once

#include "data/sources/open_samples.h"
#include "search/tuner/search.h"

namespace onnxquant {

/// The results of a search, in the form that is shown to the user.
struct TradeOff {
  struct Point {
    Assignment assignment;
    double milliseconds = 0;
    Quality quality;
    std::uint64_t size_bytes = 0;
    bool is_float = false;
    bool is_untuned = false;
    bool is_baseline = false;
    bool is_chosen = false;
    bool on_front = false;  ///< Whether no other is both faster and more accurate.

    /// Returns `float`, `untuned`, `baseline` or `chosen`, a list of several of those, or an empty string.
    [[nodiscard]] std::string role() const;
    [[nodiscard]] bool has_role() const { return is_float || is_untuned || is_baseline || is_chosen; }
  };

  std::vector<Point> candidates;  ///< The candidates that were timed, the fastest first.
  double reference_ms = 0;
  Threshold threshold;
  Assignment chosen;
  Quality confirmed;
  std::size_t confirmation_samples = 0;
  std::size_t patterns = 0;
  std::size_t measurements = 0;
  std::size_t resumed_measurements = 0;
  bool ran_out_of_time = false;
  bool goes_by_kl = false;      ///< Whether each SQNR is the `db_of_kl` of a language model's divergence.
  bool has_own_samples = true;  ///< Whether the search has run on other samples than those of `confirmed`.

  /// Sorts the candidates, and marks those on the front.
  void rank();

  /// Whether enough samples were held out for `confirmed` to say much about other inputs.
  [[nodiscard]] bool is_confirmed() const { return confirmation_samples >= enough_check_samples; }
};

TradeOff make_trade_off(const RegionMap& map, const SearchOptions& options, const SearchResult& result,
                        double reference_ms);

}  // namespace onnxquant
