#pragma once

#include <string>
#include <vector>

namespace onnxquant {

/// A table of text cells. The first row is the header.
using Rows = std::vector<std::vector<std::string>>;

/// Formats a table for a terminal, with each cell escaped by `one_line`. `sides` aligns each column: `l` or `r`.
std::string aligned(const Rows& rows, std::string_view sides, std::string_view indent = "  ");

/// Formats a table as CSV. A cell that a spreadsheet would run as a formula is prefixed with an apostrophe.
std::string csv_text(const Rows& rows);

/// Escapes `text` for use as the content of an HTML element or of a quoted attribute.
std::string html_text(std::string_view text);

}  // namespace onnxquant
