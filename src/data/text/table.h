#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxquant {

/// Each row has a cell for each column. Columns are named 1, 2, 3 if there is no header, or the user asks by number.
struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  bool had_totals = false;  ///< Whether a last row of sums was left out.
};

/// Parses a table as spreadsheets save it: delimited by commas, semicolons, tabs or `|`, and perhaps with a title above
/// the header, empty rows, or a row of totals. The `wanted` column names help to find the header.
Table parse_table(std::string_view text, std::span<const std::string> wanted);

/// Finds a column by its name, in any letter case.
std::optional<std::size_t> find_column(const Table& table, const std::string& name);

/// Returns the columns named `wanted`, in any letter case. If `wanted` is empty, returns the columns with the usual
/// names for text, or else the only column that holds words.
std::vector<std::size_t> text_columns(const Table& table, std::span<const std::string> wanted);

}  // namespace onnxquant
