#pragma once

#include <optional>
#include <string_view>

#include "data/text/database.h"

namespace onnxquant {

/// Reads delimited text with DuckDB. All text must be UTF-8, with lines that end in LF.
class CsvReader {
 public:
  struct Dialect {
    char delimiter = 0;  ///< 0 if there is only one column.
    std::size_t columns = 1;
    std::size_t title_lines = 0;  ///< How many lines at the top have a different number of columns.
  };

  struct Records {
    Rows rows;  ///< Each row has a cell for every column.
    /// The zero-based line numbers of the records that were left out for having too many or too few cells.
    std::vector<std::size_t> misfits;
    std::optional<std::size_t> broken_quote;  ///< The line of the first quoted cell that does not end properly.
  };

  /// Detects the dialect. The delimiter may be a comma, a semicolon, a tab or `|`.
  [[nodiscard]] Dialect sniff(std::string_view text) const;

  /// Parses `text`, from which the caller has removed the title lines. With `pads`, a row may lack cells at its end.
  [[nodiscard]] Records read(std::string_view text, const Dialect& dialect, bool pads) const;

 private:
  Database database_;
};

}  // namespace onnxquant
