#include "text/table.h"

#include <algorithm>
#include <map>
#include <optional>

#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

using Names = std::vector<std::string>;

// Pairs come first.
const std::vector<Names>& usual_text_columns() {
  static const std::vector<Names> names{{"sentence1", "sentence2"},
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
                                        {"prompt"}};
  return names;
}

// `Sentence 1` and `sentence_1` are one name.
std::string key_of(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return key;
}

std::optional<std::vector<std::size_t>> find_columns(const Names& header, std::span<const std::string> names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    auto found = std::ranges::find(header, name);
    if (found == header.end()) found = std::ranges::find(header, key_of(name), key_of);
    if (found == header.end()) return std::nullopt;
    columns.push_back(static_cast<std::size_t>(found - header.begin()));
  }
  return columns;
}

std::optional<std::vector<std::size_t>> find_text_columns(const Names& header, std::span<const std::string> wanted) {
  if (!wanted.empty()) return find_columns(header, wanted);
  for (const Names& names : usual_text_columns()) {
    if (auto columns = find_columns(header, names)) return columns;
  }
  return std::nullopt;
}

bool is_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  return parse_number<double>(text).has_value();
}

struct Record {
  std::size_t line = 0;
  Names cells;

  [[nodiscard]] std::size_t filled() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(cells, [](const std::string& cell) { return !trim(cell).empty(); }));
  }
};

struct Records {
  std::vector<Record> rows;      // None is empty.
  bool has_stray_quote = false;  // In a cell that is not quoted.
  std::size_t broken_line = 0;   // Of the first quoted cell that does not end properly.
};

// Takes a quoted cell off `text`, if a proper one starts there.
std::optional<std::string> take_quoted(std::string_view& text, std::string_view ends) {
  std::string cell;
  for (std::size_t at = 1; at < text.size(); ++at) {
    const bool is_quote = text[at] == '"';
    if (is_quote) ++at;
    if (!is_quote || text.substr(at).starts_with('"')) {
      cell += text[at];
      continue;
    }
    if (at < text.size() && ends.find(text[at]) == std::string_view::npos) break;
    text.remove_prefix(at);
    return cell;
  }
  return std::nullopt;
}

// A delimiter of 0 gives one column.
Records split_records(std::string_view text, char delimiter, bool quotes) {
  const std::string ends = delimiter == 0 ? "\n" : std::string{delimiter, '\n'};
  Records records;
  Record record{.line = 1};
  for (std::size_t line = 1; !text.empty();) {
    const bool opens_quote = quotes && text.starts_with('"');
    std::optional<std::string> cell = opens_quote ? take_quoted(text, ends) : std::nullopt;
    if (!cell) {
      cell = text.substr(0, text.find_first_of(ends));
      text.remove_prefix(cell->size());
      records.has_stray_quote |= cell->find('"') != std::string::npos;
      if (opens_quote && records.broken_line == 0) records.broken_line = line;
    }
    line += static_cast<std::size_t>(std::ranges::count(*cell, '\n'));
    record.cells.push_back(std::move(*cell));
    if (text.starts_with('\n')) {
      const bool is_fence = record.cells.size() == 1 && record.cells[0].starts_with("```");
      if (record.filled() > 0 && !is_fence) records.rows.push_back(std::move(record));
      record = {.line = ++line};
    }
    text.remove_prefix(1);
  }
  return records;
}

// One way to read the file.
struct Reading {
  Records records;
  std::size_t header = 0;
  bool is_named = false;  // Whether the header has the names that were looked for.
  std::size_t width = 0;
  std::size_t misfits = 0;
  const Record* first_misfit = nullptr;
};

Reading read_with(std::string_view text, char delimiter, std::span<const std::string> wanted) {
  constexpr std::size_t longest_title = 20;
  Reading reading{.records = split_records(text, delimiter, /*quotes=*/true)};
  // Data sets in TSV mostly know no quoting. A spreadsheet leaves no quote outside a quoted cell.
  if (reading.records.has_stray_quote && (delimiter == '\t' || delimiter == 0))
    reading.records = split_records(text, delimiter, /*quotes=*/false);
  const std::span rows = reading.records.rows;
  if (rows.empty()) return reading;

  std::map<std::size_t, std::size_t> widths;
  for (const Record& row : rows) ++widths[row.cells.size()];
  const std::size_t usual_width = std::ranges::max_element(widths, {}, [](const auto& entry) {
                                    return std::pair(entry.second, entry.first);
                                  })->first;
  const auto top = rows.first(std::min(rows.size(), longest_title));
  auto header =
      std::ranges::find_if(top, [&](const Record& row) { return find_text_columns(row.cells, wanted).has_value(); });
  // A usual name may also be a cell's value: in a row with numbers, or below a row that is a header itself.
  const auto could_be_header = [&](const Record& row) {
    return row.filled() == usual_width && usual_width > 1 && std::ranges::none_of(row.cells, is_number);
  };
  if (header != top.end() && header != top.begin() && wanted.empty() &&
      (std::ranges::any_of(header->cells, is_number) || std::any_of(top.begin(), header, could_be_header))) {
    header = top.end();
  }
  reading.is_named = header != top.end();
  if (!reading.is_named)
    header = std::ranges::find_if(top, [&](const Record& row) {
      return row.cells.size() == usual_width && row.filled() >= std::min<std::size_t>(usual_width, 2);
    });
  reading.header = header == top.end() ? 0 : static_cast<std::size_t>(header - top.begin());
  reading.width = rows[reading.header].cells.size();
  for (const Record& row : rows.subspan(reading.header)) {
    const bool overflows =
        std::any_of(row.cells.begin() + static_cast<std::ptrdiff_t>(std::min(reading.width, row.cells.size())),
                    row.cells.end(), [](const std::string& cell) { return !trim(cell).empty(); });
    if ((overflows || (row.cells.size() < reading.width && !reading.is_named)) && reading.misfits++ == 0)
      reading.first_misfit = &row;
  }
  return reading;
}

// Best is a header with known names among several columns, or else alone; then several columns that nearly all rows
// have.
Reading best_reading(std::string_view text, char usual, std::span<const std::string> wanted) {
  const auto merit = [](const Reading& reading) {
    if (reading.is_named && reading.width > 1) return 4;
    if (reading.is_named) return reading.misfits == 0 ? 3 : 0;
    return reading.width > 1 && 5 * reading.misfits <= reading.records.rows.size() &&
                   2 * reading.header < reading.records.rows.size()
               ? 2
               : 0;
  };
  Reading best = read_with(text, 0, wanted);
  for (const char delimiter : {usual, '\t', ';', ',', '|'}) {
    if (Reading reading = read_with(text, delimiter, wanted); merit(reading) > merit(best)) best = std::move(reading);
  }
  return best;
}

std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!text.substr(at).starts_with("\r\n")) result += text[at] == '\r' ? '\n' : text[at];
  }
  return result + '\n';
}

}  // namespace

Table parse_table(std::string_view text, char usual, std::span<const std::string> wanted) {
  const bool by_position = !wanted.empty() && std::ranges::all_of(wanted, is_number);
  const Reading reading = best_reading(with_line_feeds(text), usual, by_position ? wanted.first(0) : wanted);
  const std::span rows = std::span(reading.records.rows).subspan(reading.header);
  if (rows.empty()) return {};
  if (reading.records.broken_line >= rows[0].line) {
    fail("line {} has a quoted cell that does not end properly. Write a quote inside one twice.",
         reading.records.broken_line);
  }
  if (const Record* misfit = reading.first_misfit) {
    fail("line {} has {}, and line {} has {}. Put quotes around a cell that holds the delimiter.", misfit->line,
         counted(misfit->cells.size(), "cell"), rows[0].line, reading.width);
  }
  const bool has_header =
      reading.is_named || (!by_position && reading.width > 1 && std::ranges::none_of(rows[0].cells, is_number));
  Table table{.header = rows[0].cells};
  for (std::size_t column = 0; (!has_header || by_position) && column < reading.width; ++column)
    table.header[column] = std::to_string(column + 1);
  for (const Record& row : rows.subspan(has_header ? 1 : 0)) {
    // Files that were joined repeat their header.
    if (!has_header || row.cells != rows[0].cells) table.rows.emplace_back(row.cells).resize(reading.width);
  }
  return table;
}

std::optional<std::size_t> find_column(const Table& table, const std::string& name) {
  const auto columns = find_columns(table.header, std::span(&name, 1));
  return columns ? std::optional(columns->front()) : std::nullopt;
}

std::vector<std::size_t> text_columns(const Table& table, std::span<const std::string> wanted) {
  if (auto columns = find_text_columns(table.header, wanted)) return *columns;
  if (!wanted.empty())
    reject("--text-column names {}, but the columns are {}.", quoted_list(wanted), quoted_list(table.header));
  std::vector<std::size_t> with_words;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    const auto has_words = [&](const Names& row) { return !trim(row[column]).empty() && !is_number(row[column]); };
    if (std::ranges::any_of(table.rows, has_words)) with_words.push_back(column);
  }
  if (with_words.size() != 1)
    reject("it is not clear which of the columns {} holds the text. Name one, or two for pairs, with --text-column.",
           quoted_list(table.header));
  return with_words;
}

}  // namespace onnxquant
