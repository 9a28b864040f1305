#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxquant {

/// Each row has a cell for each name. Without a header, or where numbers are wanted, the names are 1, 2, 3.
struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
};

/// Reads a table as spreadsheets save it: with commas, semicolons, tabs or bars, a title above the header, and empty
/// rows. The `wanted` names of columns help to find the header.
Table parse_table(std::string_view text, std::span<const std::string> wanted);

/// By its name, in any letter case.
std::optional<std::size_t> find_column(const Table& table, const std::string& name);

/// The columns named `wanted`, in any letter case. Without those: the ones with the usual names for text, or the only
/// one that holds words.
std::vector<std::size_t> text_columns(const Table& table, std::span<const std::string> wanted);

}  // namespace onnxquant
