#pragma once

#include <optional>
#include <string_view>

#include "data/text/database.h"

namespace onnxquant {

/// Reads delimited text by DuckDB. All texts must be UTF-8 with lines that end in LF.
class CsvReader {
 public:
  struct Dialect {
    char delimiter = 0;  ///< 0 for a single column.
    std::size_t columns = 1;
    std::size_t title_lines = 0;  ///< Those at the top that have another number of columns.
  };

  struct Records {
    Rows rows;  ///< Each has all the columns.
    /// The lines, from 0, of the records that were left out for having too many or too few cells.
    std::vector<std::size_t> misfits;
    std::optional<std::size_t> broken_quote;  ///< The line of the first quoted cell that does not end properly.
  };

  /// Finds a comma, semicolon, tab or bar.
  [[nodiscard]] Dialect sniff(std::string_view text) const;

  /// With `pads`, a row may lack cells at its end. Title lines are the caller's to remove.
  [[nodiscard]] Records read(std::string_view text, const Dialect& dialect, bool pads) const;

 private:
  Database database_;
};

}  // namespace onnxquant
