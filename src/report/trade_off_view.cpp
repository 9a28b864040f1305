#include "report/trade_off_view.h"

#include <fmt/ranges.h>

#include "base/formatting/tables.h"
#include "base/formatting/text.h"
#include "report/charts/scatter_chart.h"

namespace onnxquant {
namespace {

// Above this SQNR, a model differs from the float one only by the order of its sums.
constexpr double exact_db = 90;

std::string mix_of(const Assignment& assignment) {
  std::vector<std::string> parts;
  for (const auto& [treatment, words] : {std::pair{Treatment::usual, "quantized"},
                                         {Treatment::wide, "with 16 bits"},
                                         {Treatment::weights, "weights alone"},
                                         {Treatment::bytes, "with 8-bit weights"},
                                         {Treatment::nibbles, "with 4-bit weights"},
                                         {Treatment::none, "float"}}) {
    if (const auto count = std::ranges::count(assignment, static_cast<char>(treatment)))
      parts.push_back(fmt::format("{} {}", count, words));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string verdict(const TradeOff& trade_off) {
  if (trade_off.chosen.find_first_not_of(static_cast<char>(Treatment::none)) == std::string::npos) {
    return "Nothing helps: no placement was both accurate enough and at least as fast as float, so the model stays "
           "float.\n";
  }
  const Quality& confirmed = trade_off.confirmed;
  if (!trade_off.has_own_samples) return "The candidates were measured on the samples of the check.\n";
  std::string figures = fmt::format("{:.1f} dB, or {:.1f} with a margin", confirmed.sqnr_db, confirmed.safe_db);
  if (trade_off.goes_by_kl)
    figures = fmt::format("a KL divergence of {:.4f}, or {:.4f} with a margin", kl_of(confirmed.sqnr_db),
                          kl_of(confirmed.safe_db));
  if (trade_off.threshold.max_drop)
    figures = fmt::format("top-1 drops {:.2f} points, or {:.2f} with a margin", confirmed.drop, confirmed.safe_drop);
  return fmt::format("{} {} that the search did not use: {}.\n",
                     trade_off.is_confirmed() ? "Confirmed on" : "Checked on only",
                     counted(trade_off.confirmation_samples, "sample"), figures);
}

}  // namespace

std::string trade_off_text(const TradeOff& trade_off) {
  constexpr double step_db = 2;
  Rows rows{{"ms", "speed", trade_off.goes_by_kl ? "KL" : "dB", "size", "", "layers"}};
  double shown_db = -sqnr_limit_db;
  for (const TradeOff::Point& candidate : trade_off.candidates) {
    const double sqnr_db = candidate.quality.sqnr_db;
    const bool stands_out = candidate.has_role() || (candidate.on_front && sqnr_db >= shown_db + step_db);
    if (!stands_out && trade_off.has_own_samples) continue;
    const std::string figure =
        trade_off.goes_by_kl ? fmt::format("{:.4f}", kl_of(sqnr_db)) : fmt::format("{:.1f}", sqnr_db);
    shown_db = std::max(shown_db, sqnr_db);
    rows.push_back(
        {fmt::format("{:.3f}", candidate.milliseconds),
         trade_off.reference_ms > 0 ? fmt::format("{:.2f}x", trade_off.reference_ms / candidate.milliseconds) : "",
         sqnr_db > exact_db ? "exact" : figure, byte_size(candidate.size_bytes), candidate.role(),
         mix_of(candidate.assignment)});
  }
  return fmt::format(
      "Tuned {}{}, with {}{}{}:\n{}{}", counted(trade_off.chosen.size(), "layer"),
      trade_off.patterns > 0 ? " in " + counted(trade_off.patterns, "pattern") : "",
      counted(trade_off.measurements, "trial"),
      trade_off.resumed_measurements > 0 ? fmt::format(" ({} resumed)", trade_off.resumed_measurements) : "",
      trade_off.ran_out_of_time ? ", cut short by --time-limit" : "", aligned(rows, "rrrrll"), verdict(trade_off));
}

std::string trade_off_png(const TradeOff& trade_off, const std::string& title) {
  double top = trade_off.threshold.min_sqnr.value_or(20);
  double slowest = 0;
  for (const TradeOff::Point& candidate : trade_off.candidates) {
    top = candidate.quality.sqnr_db > exact_db ? top : std::max(top, candidate.quality.sqnr_db);
    if (candidate.has_role()) slowest = std::max(slowest, candidate.milliseconds);
  }
  top += 6;
  ScatterChart chart{.title = title,
                     .x_title = "Latency in ms",
                     .y_title = trade_off.goes_by_kl ? "Closeness in dB: -10 log10(KL / 2)" : "SQNR in dB",
                     .threshold = trade_off.threshold.min_sqnr,
                     .threshold_label = trade_off.goes_by_kl ? "--max-kl" : "--min-sqnr"};
  for (const TradeOff::Point& point : trade_off.candidates) {
    // A very slow candidate, whose format has no kernels, would squeeze all others into a corner.
    if (point.milliseconds > 1.5 * slowest) continue;
    const bool is_exact = point.quality.sqnr_db > exact_db;
    Color color = point.has_role() ? Color::blue : Color::pale_blue;
    if (point.is_untuned) color = Color::orange;
    if (point.is_chosen) color = Color::green;
    chart.dots.push_back({point.milliseconds, std::clamp(point.quality.sqnr_db, -10.0, top), color,
                          point.role() + (is_exact && point.has_role() ? " (exact)" : ""), point.on_front});
  }
  return draw_png(chart);
}

}  // namespace onnxquant
