#pragma once

#include "evaluation/profiling/profile.h"

namespace onnxquant {

/// The rows of a profile, which the functions below show as text, CSV or a chart.
struct TimeTable {
  TimeTable(const Profile& profile, Grouping grouped_by)
      : rows(tabulate(profile, grouped_by)), grouping(grouped_by), runs(profile.runs) {}

  std::vector<TimeRow> rows;
  Grouping grouping;
  std::size_t runs;
};

/// Rows after the first `most_rows` are summed up in one.
std::string table_text(const TimeTable& table, std::size_t most_rows);
std::string table_csv(const TimeTable& table);
std::string table_png(const TimeTable& table, const std::string& title);

}  // namespace onnxquant
