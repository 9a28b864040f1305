#pragma once

#include "tuning/search.h"

namespace onnxquant {

/// What a search found, for the user.
struct TradeOff {
  struct Candidate {
    std::string role;  ///< `float`, `untuned`, `baseline`, `chosen`, several of those, or empty.
    Assignment assignment;
    double milliseconds = 0;
    Quality quality;
    std::uint64_t size_bytes = 0;
    bool on_front = false;  ///< Whether no other is both faster and closer.
  };

  std::vector<Candidate> candidates;  ///< The timed ones, the fastest first.
  double reference_ms = 0;
  Bar bar;
  Assignment chosen;
  Quality confirmed;
  std::size_t confirmation_samples = 0;
  std::size_t patterns = 0;
  std::size_t measurements = 0;
  std::size_t resumed_measurements = 0;
  bool ran_out_of_time = false;
};

TradeOff make_trade_off(const RegionMap& map, const SearchOptions& options, const SearchResult& result,
                        double reference_ms);

/// The marked candidates and some of the front, then a sentence on the result.
std::string trade_off_text(const TradeOff& trade_off);

std::string trade_off_png(const TradeOff& trade_off, const std::string& title);

}  // namespace onnxquant
