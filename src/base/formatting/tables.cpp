#include "base/formatting/tables.h"

#include <algorithm>

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80; }));
}

std::string without_middle(std::string text, std::size_t width) {
  constexpr std::string_view gap = "...";
  if (width_of(text) <= width) return text;
  const auto letter_at = [&](std::size_t at) {
    while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) ++at;
    return at;
  };
  const std::size_t half = (width - gap.size()) / 2;
  return text.replace(letter_at(half), letter_at(text.size() - half) - letter_at(half), gap);
}

std::string csv_cell(std::string_view cell) {
  std::string text = one_line(cell);
  if (trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string aligned(const Rows& rows, std::string_view sides, std::string_view indent) {
  // One long name must not push all other rows off the screen.
  constexpr std::size_t widest = 64;
  std::vector<std::size_t> widths(sides.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), std::min(width_of(one_line(row[column])), widest));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell =
          column + 1 < row.size() ? without_middle(one_line(row[column]), widest) : one_line(row[column]);
      const std::size_t gap = widths[column] - std::min(widths[column], width_of(cell));
      const bool is_right = sides[column] == 'r';
      line.append(is_right ? gap : 0, ' ').append(cell).append((is_right ? 0 : gap) + 2, ' ');
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string csv_text(const Rows& rows) {
  std::string text;
  for (const auto& row : rows) {
    for (const std::string& cell : row) text += csv_cell(cell) + (&cell == &row.back() ? '\n' : ',');
  }
  return text;
}

std::string html_text(std::string_view text) {
  std::string result;
  for (const char c : one_line(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    result += is_markup ? "&#" + std::to_string(c) + ';' : std::string(1, c);
  }
  return result;
}

}  // namespace onnxquant
