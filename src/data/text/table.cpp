#include "data/text/table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/text/csv.h"
#include "data/text/unicode.h"

namespace onnxquant {
namespace {

using ColumnNames = std::vector<std::string>;

constexpr std::size_t longest_title = 20;  // In lines.

// The column names that usually hold text, in order of preference. Sentence pairs come first.
const std::vector<ColumnNames>& usual_text_columns() {
  static const std::vector<ColumnNames> names{{"sentence1", "sentence2"},
                                              {"premise", "hypothesis"},
                                              {"question1", "question2"},
                                              {"question", "context"},
                                              {"question", "sentence"},
                                              {"question", "passage"},
                                              {"query", "passage"},
                                              {"text1", "text2"},
                                              {"texta", "textb"},
                                              {"text"},
                                              {"sentence"},
                                              {"content"},
                                              {"review"},
                                              {"prompt", "completion"},
                                              {"prompt", "response"},
                                              {"prompt", "chosen"},
                                              {"prompt", "answer"},
                                              {"prompt"}};
  return names;
}

// Normalizes a column name, so that `Sentence 1` and `sentence_1` compare equal.
std::string key_of(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

std::optional<std::vector<std::size_t>> find_columns(const ColumnNames& header, std::span<const std::string> names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    auto found = std::ranges::find(header, name);
    if (found == header.end()) found = std::ranges::find(header, key_of(name), key_of);
    if (found == header.end()) return std::nullopt;
    columns.push_back(static_cast<std::size_t>(found - header.begin()));
  }
  return columns;
}

std::optional<std::vector<std::size_t>> find_text_columns(const ColumnNames& header,
                                                          std::span<const std::string> wanted) {
  if (!wanted.empty()) return find_columns(header, wanted);
  for (const ColumnNames& names : usual_text_columns()) {
    if (auto columns = find_columns(header, names)) return columns;
  }
  return std::nullopt;
}

std::optional<double> number_in(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  return parse_number<double>(cell);
}

bool is_number(const std::string& cell) { return number_in(cell).has_value(); }

bool is_filled(std::string_view cell) { return !trim(cell).empty(); }

// Whether a line has only delimiters and spaces.
bool is_blank_line(std::string_view line) { return line.find_first_not_of(" \t,;|") == std::string_view::npos; }

// Finds the first line near the top that names the text columns. A usual name such as `text` may also be a cell's
// value, so a line below the first does not count if it has numbers, or if a line above it could be the header.
std::optional<std::size_t> find_named_header(std::span<const std::string_view> lines,
                                             std::span<const std::string> wanted) {
  static const Pattern separator(R"("?[\t,;|]"?|^"|"$)");
  std::set<std::size_t> widths_above;
  for (std::size_t at = 0, seen = 0; at < lines.size() && seen < longest_title; ++at) {
    if (is_blank_line(lines[at])) continue;
    ColumnNames cells = split(separator.replace_all(lines[at], "\n"), '\n');
    std::erase(cells, "");
    const bool has_numbers = std::ranges::any_of(cells, is_number);
    const bool may_be_value = seen++ > 0 && wanted.empty() && (has_numbers || widths_above.contains(cells.size()));
    if (find_text_columns(cells, wanted)) return may_be_value ? std::nullopt : std::optional(at);
    if (!has_numbers && cells.size() > 1) widths_above.insert(cells.size());
  }
  return std::nullopt;
}

// The result of parsing the lines from `first_line` on with one dialect.
struct Reading {
  std::size_t first_line = 0;
  CsvReader::Dialect dialect;
  CsvReader::Records records;
};

std::string joined_lines(std::span<const std::string_view> lines) {
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

Reading read_from(const CsvReader& reader, std::span<const std::string_view> lines, std::size_t first_line,
                  CsvReader::Dialect dialect, bool pads) {
  lines = lines.subspan(first_line);
  Reading reading{first_line, dialect, reader.read(joined_lines(lines), dialect, pads)};
  std::erase_if(reading.records.misfits,
                [&](std::size_t line) { return line >= lines.size() || is_blank_line(lines[line]); });
  std::erase_if(reading.records.rows, [](const ColumnNames& row) { return std::ranges::none_of(row, is_filled); });
  return reading;
}

// Reads a table without a header of known names. It has several columns only if nearly all rows agree on them. One
// faulty row can mislead the sniffer, so the dialect of the first line alone is tried too.
Reading read_unnamed(const CsvReader& reader, std::span<const std::string_view> lines) {
  std::vector<std::size_t> filled;
  std::vector<std::string_view> sample;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (is_blank_line(lines[at])) continue;
    filled.push_back(at);
    sample.push_back(lines[at]);
  }
  for (const std::size_t count : {sample.size(), std::size_t{1}}) {
    const CsvReader::Dialect dialect = reader.sniff(joined_lines(std::span(sample).first(count)));
    if (dialect.columns == 1 || dialect.title_lines >= longest_title || 2 * dialect.title_lines >= sample.size())
      continue;
    Reading reading = read_from(reader, lines, filled[dialect.title_lines], dialect, /*pads=*/false);
    Rows& rows = reading.records.rows;
    // A spreadsheet pads a title with empty cells to the width of the table, so such rows at the top are dropped.
    const auto top =
        std::ranges::find_if(rows, [](const ColumnNames& row) { return std::ranges::count_if(row, is_filled) > 1; });
    if (top != rows.end() && std::cmp_less(top - rows.begin(), longest_title)) rows.erase(rows.begin(), top);
    if (4 * reading.records.misfits.size() <= rows.size()) return reading;
  }
  return read_from(reader, lines, 0, {}, /*pads=*/false);
}

// Whether the first row has only names, and one of them stands above numbers or sentences.
bool stands_out_as_header(const Rows& rows) {
  static const Pattern name(R"(\A\s*(?:[\p{L}_][\w.]*)?\s*\z)");
  const auto is_name = [](const std::string& cell) { return cell.empty() || !name.find_all(cell).empty(); };
  if (rows.size() < 3 || std::ranges::any_of(rows[0], is_number)) return false;
  for (std::size_t column = 0; column < rows[0].size(); ++column) {
    const auto below = [&](const auto& holds) {
      return std::all_of(rows.begin() + 1, rows.end(),
                         [&](const ColumnNames& row) { return row == rows[0] || holds(row[column]); });
    };
    if (is_filled(rows[0][column]) && below(is_number)) return true;
    if (std::ranges::all_of(rows[0], is_name) && is_filled(rows[0][column]) && below(std::not_fn(is_name))) return true;
  }
  return false;
}

// Whether the last row is one that a spreadsheet has summed up. Its caption alone may as well be a sample, so it must
// also have numbers, each of which is the sum of its column.
bool ends_in_totals(const Rows& rows) {
  static const Pattern caption(R"((?i)\A\s*(?:grand\s+)?(?:totals?|sum)\s*:?\s*\z)");
  bool has_caption = false;
  bool has_sum = false;
  for (std::size_t column = 0; rows.size() > 2 && column < rows.back().size(); ++column) {
    const std::string& cell = rows.back()[column];
    if (const auto total = number_in(cell)) {
      double sum = 0;
      std::size_t terms = 0;
      for (const ColumnNames& row : std::span(rows).first(rows.size() - 1)) {
        const double term = number_in(row[column]).value_or(0);
        sum += term;
        terms += term != 0 ? 1 : 0;
      }
      // A spreadsheet saves numbers as rounded as it shows them.
      if (const bool is_sum = std::abs(sum - *total) <= 0.02 * std::abs(sum); !is_sum) return false;
      has_sum |= terms > 1;
    } else if (is_filled(cell) && (std::exchange(has_caption, true) || caption.find_all(cell).empty())) {
      return false;
    }
  }
  return has_caption && has_sum;
}

// Whether the text is a prompt alone, while another column has more words, and so most likely answers it.
bool has_longer_answer(const Table& table, std::span<const std::size_t> columns) {
  if (columns.size() > 1 || key_of(table.header[columns.front()]) != "prompt") return false;
  std::vector<std::ptrdiff_t> spaces(table.header.size());
  for (const ColumnNames& row : table.rows) {
    for (std::size_t column = 0; column < spaces.size(); ++column)
      spaces[column] += std::ranges::count(row[column], ' ');
  }
  return std::ranges::max(spaces) > spaces[columns.front()];
}

}  // namespace

Table parse_table(std::string_view text, std::span<const std::string> wanted) {
  const std::vector<std::string_view> lines = lines_of(text);
  if (std::ranges::all_of(lines, is_blank_line)) return {};
  const bool by_position = !wanted.empty() && std::ranges::all_of(wanted, is_number);
  const auto named = find_named_header(lines, by_position ? wanted.first(0) : wanted);
  const CsvReader reader;
  const auto [first_line, dialect, records] =
      named ? read_from(reader, lines, *named, reader.sniff(joined_lines({&lines[*named], 1})), /*pads=*/true)
            : read_unnamed(reader, lines);
  if (records.broken_quote) {
    fail("line {} has a quoted cell that does not end properly. Write a quote inside one twice.",
         first_line + *records.broken_quote + 1);
  }
  if (!records.misfits.empty()) {
    fail("line {} does not have the {} of line {}. Put quotes around a cell that holds the delimiter.",
         first_line + records.misfits[0] + 1, counted(dialect.columns, "cell"), first_line + 1);
  }
  const Rows& rows = records.rows;
  if (rows.empty()) return {};

  const bool has_header = named || stands_out_as_header(rows) ||
                          (!by_position && dialect.columns > 1 && std::ranges::none_of(rows[0], is_number));
  Table table{.header = rows[0]};
  for (std::size_t column = 0; (!has_header || by_position) && column < dialect.columns; ++column)
    table.header[column] = std::to_string(column + 1);
  // Files that were concatenated repeat their header, so every copy of it is dropped.
  std::ranges::copy_if(rows, std::back_inserter(table.rows),
                       [&](const ColumnNames& row) { return !has_header || row != rows[0]; });
  table.had_totals = ends_in_totals(table.rows);
  if (table.had_totals) table.rows.pop_back();
  return table;
}

std::optional<std::size_t> find_column(const Table& table, const std::string& name) {
  const auto columns = find_columns(table.header, std::span(&name, 1));
  return columns ? std::optional(columns->front()) : std::nullopt;
}

std::vector<std::size_t> text_columns(const Table& table, std::span<const std::string> wanted) {
  if (auto columns = find_text_columns(table.header, wanted)) {
    if (!wanted.empty() || !has_longer_answer(table, *columns)) return *columns;
  }
  if (!wanted.empty())
    reject("--text-column names {}, but the columns are {}.", quoted_list(wanted), quoted_list(table.header));
  std::vector<std::size_t> with_words;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    const auto has_words = [&](const ColumnNames& row) {
      return !trim(row[column]).empty() && !is_number(row[column]);
    };
    if (std::ranges::any_of(table.rows, has_words)) with_words.push_back(column);
  }
  if (with_words.size() != 1)
    reject("it is not clear which of the columns {} holds the text. Name one, or two for pairs, with --text-column.",
           quoted_list(table.header));
  return with_words;
}

}  // namespace onnxquant
