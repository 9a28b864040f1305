#include "tuning/trade_off.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/closeness.h"
#include "charts/scatter_chart.h"
#include "support/tables.h"
#include "support/text.h"

namespace onnxquant {
namespace {

// Beyond this, a model differs from float only by the order of its sums.
constexpr double exact_db = 90;

bool is_all(const Assignment& assignment, Treatment treatment) {
  return std::ranges::count(assignment, static_cast<char>(treatment)) == std::ssize(assignment);
}

std::string mix_of(const Assignment& assignment) {
  std::vector<std::string> parts;
  for (const auto& [treatment, words] : {std::pair{Treatment::usual, "quantized"},
                                         {Treatment::wide, "with 16 bits"},
                                         {Treatment::weights, "weights alone"},
                                         {Treatment::none, "float"}}) {
    if (const auto count = std::ranges::count(assignment, static_cast<char>(treatment)))
      parts.push_back(fmt::format("{} {}", count, words));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string verdict(const TradeOff& trade_off) {
  if (is_all(trade_off.chosen, Treatment::none)) {
    return "Nothing helps: no placement was both close enough and at least as fast as float, so the model stays "
           "float.\n";
  }
  const Quality& confirmed = trade_off.confirmed;
  const std::string figures =
      trade_off.bar.max_drop
          ? fmt::format("top-1 drops {:.2f} points, or {:.2f} with a margin", confirmed.drop, confirmed.safe_drop)
          : fmt::format("{:.1f} dB, or {:.1f} with a margin", confirmed.sqnr_db, confirmed.safe_db);
  return fmt::format("Confirmed on {} that the search did not use: {}.\n",
                     counted(trade_off.confirmation_samples, "sample"), figures);
}

}  // namespace

TradeOff make_trade_off(const RegionMap& map, const SearchOptions& options, const SearchResult& result,
                        double reference_ms) {
  TradeOff trade_off{.reference_ms = reference_ms,
                     .bar = options.bar,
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
    std::vector<std::string_view> roles;
    if (is_all(assignment, Treatment::none)) roles.emplace_back("float");
    if (is_all(assignment, Treatment::usual)) roles.emplace_back("untuned");
    if (assignment == options.baseline) roles.emplace_back("baseline");
    if (assignment == result.chosen) roles.emplace_back("chosen");
    trade_off.candidates.push_back({fmt::to_string(fmt::join(roles, ", ")), assignment,
                                    measured.timing->ratio * reference_ms, measured.quality, measured.size_bytes});
  }
  std::ranges::stable_sort(trade_off.candidates, {}, &TradeOff::Candidate::milliseconds);
  double closest = -std::numeric_limits<double>::infinity();
  for (TradeOff::Candidate& candidate : trade_off.candidates) {
    candidate.on_front = candidate.quality.sqnr_db > closest;
    closest = std::max(closest, candidate.quality.sqnr_db);
  }
  return trade_off;
}

std::string trade_off_text(const TradeOff& trade_off) {
  constexpr double step_db = 2;
  Rows rows{{"ms", "speed", "dB", "size", "", "layers"}};
  double shown_db = -sqnr_limit_db;
  for (const TradeOff::Candidate& candidate : trade_off.candidates) {
    const double closeness = candidate.quality.sqnr_db;
    if (candidate.role.empty() && (!candidate.on_front || closeness < shown_db + step_db)) continue;
    shown_db = std::max(shown_db, closeness);
    rows.push_back({fmt::format("{:.3f}", candidate.milliseconds),
                    fmt::format("{:.2f}x", trade_off.reference_ms / candidate.milliseconds),
                    closeness > exact_db ? "exact" : fmt::format("{:.1f}", closeness), byte_size(candidate.size_bytes),
                    candidate.role, mix_of(candidate.assignment)});
  }
  return fmt::format(
      "Tuned {} in {}, with {}{}{}:\n{}{}", counted(trade_off.chosen.size(), "layer"),
      counted(trade_off.patterns, "pattern"), counted(trade_off.measurements, "trial"),
      trade_off.resumed_measurements > 0 ? fmt::format(" ({} resumed)", trade_off.resumed_measurements) : "",
      trade_off.ran_out_of_time ? ", cut short by --time-limit" : "", aligned(rows, "rrrrll"), verdict(trade_off));
}

std::string trade_off_png(const TradeOff& trade_off, const std::string& title) {
  double top = trade_off.bar.min_sqnr.value_or(20);
  double slowest = 0;
  for (const TradeOff::Candidate& candidate : trade_off.candidates) {
    top = candidate.quality.sqnr_db > exact_db ? top : std::max(top, candidate.quality.sqnr_db);
    if (!candidate.role.empty()) slowest = std::max(slowest, candidate.milliseconds);
  }
  top += 6;
  ScatterChart chart{.title = title,
                     .x_title = "Latency in ms",
                     .y_title = "Closeness to the float model, in dB",
                     .threshold = trade_off.bar.min_sqnr,
                     .threshold_label = "--min-sqnr"};
  for (const auto& [role, assignment, milliseconds, quality, size_bytes, on_front] : trade_off.candidates) {
    // A format without kernels would squeeze all others into a corner.
    if (milliseconds > 1.5 * slowest) continue;
    const bool is_exact = quality.sqnr_db > exact_db;
    Color color = role.empty() ? Color::pale_blue : Color::blue;
    if (role.starts_with("untuned")) color = Color::orange;
    if (role.ends_with("chosen")) color = Color::green;
    chart.dots.push_back({milliseconds, std::clamp(quality.sqnr_db, -10.0, top), color,
                          role + (is_exact && !role.empty() ? " (exact)" : ""), on_front});
  }
  return draw_png(chart);
}

}  // namespace onnxquant
