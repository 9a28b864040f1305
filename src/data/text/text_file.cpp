#include "data/text/text_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"
#include "data/text/conll.h"
#include "data/text/parquet.h"
#include "data/text/table.h"
#include "data/text/unicode.h"

namespace onnxquant {
namespace {

// Marks a cell that held a list or an object. It cannot be real text, since valid UTF-8 never has this byte.
constexpr std::string_view nested = "\xFF";
// Marks, in the same way, a key that a record does not have.
constexpr std::string_view absent = "\xFE";

// Python writes NaN for a missing value, which is not valid JSON.
std::string with_null_for_nan(std::string_view line) {
  static const Pattern string_or_nan(R"("(?:[^"\\]++|\\.)*+"|NaN|-?Infinity)");
  std::string valid;
  std::size_t done = 0;
  for (const auto [first, end] : string_or_nan.find_all(line)) {
    if (line[first] == '"') continue;
    valid.append(line.substr(done, first - done)).append("null");
    done = end;
  }
  return valid.append(line.substr(done));
}

// The members of an object within a record, such as {"translation": {"en": ...}}, are columns of their own.
Json with_inner_members(Json record) {
  const Json outer = record;
  for (const auto& [key, value] : outer.items()) {
    if (!value.is_object()) continue;
    for (const auto& inner : value.items()) record[key + '.' + inner.key()] = inner.value();
  }
  return record;
}

// It is like `parse_records`, but leaves the two marks in the cells.
Table parse_json_lines(std::string_view text, std::string_view label_key) {
  Table table;
  for_each_record(text, [&](std::size_t number, Json record) {
    if (record.is_string()) record = {{"text", record}};
    if (!record.is_object())
      fail(R"(line {} is not a JSON object. Each line needs one, such as {{"text": "..."}}.)", number);
    record = with_inner_members(std::move(record));
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const auto& [key, value] : record.items()) {
      const bool is_label = !label_key.empty() && lower_case(key) == lower_case(label_key);
      if (!value.is_string() && !value.is_structured() && !value.is_null() && !is_label) continue;
      const std::size_t column = find_column(table, key).value_or(table.header.size());
      if (column == table.header.size() && value.is_null()) continue;
      if (column == table.header.size()) table.header.push_back(key);
      row.resize(std::max(row.size(), column + 1), std::string(absent));
      row[column] = value.is_structured() ? std::string(nested) : value.dump();
      if (value.is_string() || value.is_null()) row[column] = value.is_null() ? "" : value.get<std::string>();
    }
  });
  for (std::vector<std::string>& row : table.rows) row.resize(table.header.size(), std::string(absent));
  return table;
}

bool is_text(const std::string& cell) { return cell != absent && cell != nested && !trim(cell).empty(); }

// Files that were joined may keep their text under different keys. Such a row is not an empty one.
void require_text_under(const Table& table, std::span<const std::size_t> chosen) {
  std::set<std::size_t> known;
  const auto has_key = [&](const auto& row) {
    return std::ranges::any_of(chosen, [&](std::size_t column) { return row[column] != absent; });
  };
  for (const std::vector<std::string>& row : table.rows) {
    for (std::size_t column = 0; has_key(row) && column < row.size(); ++column) {
      if (row[column] != absent) known.insert(column);
    }
  }
  for (std::size_t number = 1; const std::vector<std::string>& row : table.rows) {
    for (std::size_t column = 0; !has_key(row) && column < row.size(); ++column) {
      if ((is_text(row[column]) || row[column] == nested) && !known.contains(column)) {
        fail("record {} has '{}', where the others have '{}'. Give the text one key in all of them.", number,
             table.header[column], table.header[chosen.front()]);
      }
    }
    ++number;
  }
}

Table without_marks(Table table) {
  for (std::vector<std::string>& row : table.rows) std::ranges::replace(row, absent, "");
  return table;
}

// Extracts the texts of each row. If there is a `label_column`, its cell is appended after them.
std::vector<TextSample> samples_of(const Table& marked, std::span<const std::string> columns,
                                   const std::string& label_column) {
  std::vector<TextSample> samples;
  if (marked.rows.empty()) return samples;
  const Table table = without_marks(marked);
  std::vector<std::size_t> chosen = text_columns(table, columns);
  require_text_under(marked, chosen);
  if (!label_column.empty()) {
    const auto found = find_column(table, label_column);
    if (!found)
      reject("--labels '{}' is no file, and none of the columns {}.", label_column, quoted_list(table.header));
    chosen.push_back(*found);
  }
  for (const std::vector<std::string>& row : table.rows) {
    TextSample& sample = samples.emplace_back();
    for (const std::size_t column : chosen) {
      if (row[column] == nested)
        fail(
            "'{0}' holds a list or an object, not text. Join it into one string, or name a member, as in --text-column "
            "{0}.NAME.",
            table.header[column]);
      sample.push_back(row[column]);
    }
  }
  return samples;
}

std::vector<TextSample> read_rows(const std::filesystem::path& path, std::span<const std::string> columns,
                                  const std::string& label_column, std::optional<std::size_t> rows, Tally* tally,
                                  Log& log) {
  return with_context(path.string(), [&] {
    const auto records = read_records(path, rows);
    const std::string text = records ? "" : read_text(path);
    std::vector<TextSample> samples;
    std::size_t filled_rows = 0;
    const auto take = [&](const Table& table) {
      samples = samples_of(table, columns, label_column);
      for (const std::vector<std::string>& row : table.rows) filled_rows += std::ranges::any_of(row, is_text) ? 1 : 0;
    };
    const bool is_plain =
        (extension_of(path) == ".txt" && columns.empty() && label_column.empty()) || extension_of(path) == ".conll";
    if (records) {
      take(parse_json_lines(*records, label_column));
    } else if (const auto tagged = is_plain ? parse_conll(text) : std::nullopt) {
      for (const TaggedSentence& sentence : *tagged)
        samples.push_back({fmt::to_string(fmt::join(sentence.words, " "))});
    } else if (extension_of(path) == ".conll") {
      fail("is not in CoNLL's format, with a word and its tag on each line.");
    } else if (extension_of(path) != ".txt" || !columns.empty() || !label_column.empty()) {
      const Table table = parse_table(text, columns);
      if (table.had_totals) log.warn("{}: its last row holds the sums of its columns, and is left out.", path.string());
      take(table);
    } else {
      for (const std::string_view line : lines_of(text)) samples.push_back({std::string(line)});
    }
    std::erase_if(samples, [&](const TextSample& sample) {
      return std::all_of(sample.begin(), sample.end() - (label_column.empty() ? 0 : 1),
                         [](const std::string& part) { return trim(part).empty(); });
    });
    if (samples.empty()) fail("holds no text.");
    // An empty row is no data at all. One that is passed over has something, but not in the columns of text.
    const std::size_t read = std::max(filled_rows, samples.size());
    if (tally) *tally = tally_of_rows(path, read, read - samples.size());
    return samples;
  });
}

}  // namespace

Table parse_records(std::string_view text, std::string_view label_key) {
  Table table = without_marks(parse_json_lines(text, label_key));
  for (std::vector<std::string>& row : table.rows) std::ranges::replace(row, nested, "");
  return table;
}

void for_each_record(std::string_view text, const std::function<void(std::size_t, Json)>& visit) {
  for (std::size_t number = 0; const std::string_view line : lines_of(text)) {
    ++number;
    if (trim(line).empty()) continue;
    Json record;
    try {
      record = with_context(fmt::format("line {}", number), [&] { return parse_json(with_null_for_nan(line)); });
    } catch (const Json::exception& error) {
      fail("line {} is not valid JSON: {:.200}", number, explain(error));
    }
    visit(number, std::move(record));
  }
}

bool is_text_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".txt" || extension == ".csv" || extension == ".tsv" || extension == ".jsonl" ||
         extension == ".conll" || is_parquet(path);
}

std::optional<std::string> read_records(const std::filesystem::path& path, std::optional<std::size_t> rows) {
  if (is_parquet(path)) return ParquetReader().json_lines(path, rows);
  return extension_of(path) == ".jsonl" ? std::optional(read_text(path)) : std::nullopt;
}

std::vector<TextSample> read_text_samples(const std::filesystem::path& path, std::span<const std::string> columns,
                                          Log& log, std::optional<std::size_t> rows, Tally* tally) {
  return read_rows(path, columns, "", rows, tally, log);
}

Tally tally_of_rows(const std::filesystem::path& path, std::size_t read, std::size_t passed_over) {
  Tally tally = is_parquet(path) ? ParquetReader().tally(path) : Tally{.unit = "row", .found = read};
  tally.passed_over = passed_over;
  return tally;
}

std::vector<std::string> read_text_labels(const std::filesystem::path& path, std::span<const std::string> columns,
                                          const std::string& label_column) {
  std::vector<std::string> labels;
  Log said_for_the_samples;
  for (TextSample& row : read_rows(path, columns, label_column, {}, nullptr, said_for_the_samples))
    labels.push_back(std::move(row.back()));
  return labels;
}

std::string read_text(const std::filesystem::path& path) {
  std::string text = decode_text(read_file(path).text());
  if (text.starts_with("PK\x03\x04")) fail("is a workbook or another ZIP archive, and no text. Save it as CSV.");
  // DOS programs end a file with Ctrl-Z.
  if (text.ends_with('\x1A')) text.pop_back();
  if (const std::size_t valid = valid_utf8_length(text); valid < text.size()) {
    fail("line {} is not UTF-8; it may be in a Windows code page. Save the file as UTF-8.",
         lines_of(std::string_view(text).substr(0, valid + 1)).size());
  }
  // In UTF-16, each ASCII character has a NUL byte. A stray one in scraped text is no reason to refuse a file.
  if (const auto nuls = std::ranges::count(text, '\0'); nuls > 1 && nuls * 8 > std::ssize(text))
    fail("is full of NUL bytes, as UTF-16 without a byte-order mark is. Save the file as UTF-8.");
  return text;
}

}  // namespace onnxquant
