#include "report/time_table.h"

#include "base/formatting/tables.h"
#include "base/formatting/text.h"
#include "report/charts/bar_chart.h"

namespace onnxquant {
namespace {

constexpr std::size_t most_bars = 30;

TimeRow sum_of(std::span<const TimeRow> rows, std::string label) {
  TimeRow sum{.label = std::move(label)};
  for (const TimeRow& row : rows) {
    sum.first_run_ms += row.first_run_ms;
    sum.ms_per_run += row.ms_per_run;
    sum.calls_per_run += row.calls_per_run;
  }
  return sum;
}

std::vector<TimeRow> with_rest(std::span<const TimeRow> rows, std::size_t most) {
  if (rows.size() - 1 <= most) return {rows.begin(), rows.end()};
  std::vector<TimeRow> kept(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(most));
  kept.push_back(sum_of(rows.subspan(most), fmt::format("({} others)", rows.size() - most)));
  return kept;
}

double percent(const TimeRow& row, const TimeRow& total) {
  return total.ms_per_run > 0 ? 100 * row.ms_per_run / total.ms_per_run : 0;
}

std::string runs_text(std::size_t runs) {
  return runs > 1 ? fmt::format("mean of {} after the first", counted(runs - 1, "run"))
                  : "the only run, which includes the warm-up";
}

void append_names(std::vector<std::string>& cells, Grouping grouping, const TimeRow& row) {
  if (grouping.by_node) cells.push_back(row.op_type);
  cells.push_back(row.label);
  if (grouping.with_shape) cells.push_back(row.input_shapes);
}

TimeRow headings(Grouping grouping, const char* shapes) {
  return {.label = grouping.by_node ? "node" : "operator", .op_type = "operator", .input_shapes = shapes};
}

}  // namespace

std::string table_text(const TimeTable& table, std::size_t most_rows) {
  const TimeRow total = sum_of(table.rows, "(all)");
  std::vector<TimeRow> shown = with_rest(table.rows, most_rows);
  shown.push_back(total);
  Rows rows{{"ms per run", "share", "calls", "first run"}};
  append_names(rows.back(), table.grouping, headings(table.grouping, "input shapes"));
  for (const TimeRow& row : shown) {
    rows.push_back({fmt::format("{:.3f}", row.ms_per_run), fmt::format("{:.1f}%", percent(row, total)),
                    fmt::format("{:.6g}", row.calls_per_run), fmt::format("{:.3f}", row.first_run_ms)});
    append_names(rows.back(), table.grouping, row);
  }
  return fmt::format("Time by {}, {}:\n{}", rows[0][table.grouping.by_node ? 5 : 4], runs_text(table.runs),
                     aligned(rows, "rrrrlll"));
}

std::string table_csv(const TimeTable& table) {
  const TimeRow total = sum_of(table.rows, "");
  Rows rows(1);
  append_names(rows.back(), table.grouping, headings(table.grouping, "input_shapes"));
  rows.back().insert(rows.back().end(), {"ms_per_run", "percent", "calls_per_run", "first_run_ms"});
  for (const TimeRow& row : table.rows) {
    append_names(rows.emplace_back(), table.grouping, row);
    for (const double value : {row.ms_per_run, percent(row, total), row.calls_per_run, row.first_run_ms})
      rows.back().push_back(fmt::format("{:.6g}", value));
  }
  return csv_text(rows);
}

std::string table_png(const TimeTable& table, const std::string& title) {
  BarChart chart{.title = title,
                 .subtitle = fmt::format("{:.3f} ms in all kernels; {}", sum_of(table.rows, "").ms_per_run,
                                         runs_text(table.runs))};
  BarChart::Series later{.name = "later runs"};
  BarChart::Series first{.name = "first run"};
  BarChart::Series calls;
  // The chart has no bar for the remaining rows, because their sum would dwarf the bars that matter.
  const auto shown = std::span(table.rows).first(std::min(table.rows.size(), most_bars));
  if (shown.size() < table.rows.size())
    chart.subtitle += fmt::format("; the slowest {} of {} rows", shown.size(), table.rows.size());
  for (const TimeRow& row : shown) {
    chart.labels.push_back((table.grouping.by_node ? row.op_type + "  " : "") + row.label +
                           (row.input_shapes.empty() ? "" : "  " + row.input_shapes));
    later.values.push_back(row.ms_per_run);
    first.values.push_back(row.first_run_ms);
    calls.values.push_back(row.calls_per_run);
  }
  chart.panels = {{.title = "Milliseconds per run", .series = {later, first}},
                  {.title = "Calls per run", .series = {calls}}};
  if (table.runs == 1) chart.panels[0].series.pop_back();
  return draw_png(chart);
}

}  // namespace onnxquant
