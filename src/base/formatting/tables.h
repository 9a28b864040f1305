#pragma once

#include <string>
#include <vector>

namespace onnxquant {

/// The first row is the header.
using Rows = std::vector<std::vector<std::string>>;

/// For a terminal, with each cell kept to one harmless line. `sides` has an `l` or an `r` for each column.
std::string aligned(const Rows& rows, std::string_view sides, std::string_view indent = "  ");

/// A cell that a spreadsheet would run as a formula gets an apostrophe before it.
std::string csv_text(const Rows& rows);

/// As the text of an element or of a quoted attribute.
std::string html_text(std::string_view text);

}  // namespace onnxquant
