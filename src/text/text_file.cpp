#include "text/text_file.h"

#include <algorithm>

#include "support/error.h"
#include "support/json_file.h"
#include "support/system.h"
#include "support/text.h"
#include "text/table.h"
#include "text/unicode.h"

namespace onnxquant {
namespace {

// Stands for a list or an object. No valid UTF-8 holds this byte.
constexpr std::string_view nested = "\xFF";

Table parse_json_lines(std::string_view text) {
  // Python writes NaN for a missing value. Strings are skipped.
  const Pattern no_number(R"("(?:[^"\\]++|\\.)*+"(*SKIP)(*FAIL)|NaN|-?Infinity)");
  Table table;
  for (std::size_t number = 0; const std::string_view line : lines_of(text)) {
    ++number;
    if (trim(line).empty()) continue;
    Json record = Json::parse(no_number.replace_all(line, "null"), nullptr, /*allow_exceptions=*/false);
    if (record.is_string()) record = {{"text", record}};
    if (!record.is_object())
      fail(R"(line {} is not a JSON object. Each line needs one, such as {{"text": "..."}}.)", number);
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const auto& [key, value] : record.items()) {
      if (!value.is_string() && !value.is_structured()) continue;
      const auto column = static_cast<std::size_t>(std::ranges::find(table.header, key) - table.header.begin());
      if (column == table.header.size()) table.header.push_back(key);
      row.resize(std::max(row.size(), column + 1));
      row[column] = value.is_string() ? value.get<std::string>() : std::string(nested);
    }
  }
  for (std::vector<std::string>& row : table.rows) row.resize(table.header.size());
  return table;
}

std::vector<TextSample> samples_of(const Table& table, std::span<const std::string> columns) {
  std::vector<TextSample> samples;
  if (table.rows.empty()) return samples;
  const std::vector<std::size_t> chosen = text_columns(table, columns);
  for (const std::vector<std::string>& row : table.rows) {
    TextSample& sample = samples.emplace_back();
    for (const std::size_t column : chosen) {
      if (row[column] == nested)
        fail("'{}' holds a list or an object, not text. Join it into one string.", table.header[column]);
      sample.push_back(row[column]);
    }
  }
  return samples;
}

}  // namespace

bool is_text_file(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".txt" || extension == ".csv" || extension == ".tsv" || extension == ".jsonl";
}

std::vector<TextSample> read_text_samples(const std::filesystem::path& path, std::span<const std::string> columns) {
  return with_context(path.string(), [&] {
    const std::string text = read_text(path);
    const std::string extension = lower_case(path.extension().string());
    std::vector<TextSample> samples;
    if (extension == ".jsonl") {
      samples = samples_of(parse_json_lines(text), columns);
    } else if (extension != ".txt" || !columns.empty()) {
      samples = samples_of(parse_table(text, extension == ".csv" ? ',' : '\t', columns), columns);
    } else {
      for (const std::string_view line : lines_of(text)) samples.push_back({std::string(line)});
    }
    std::erase_if(samples, [](const TextSample& sample) {
      return std::ranges::all_of(sample, [](const std::string& part) { return trim(part).empty(); });
    });
    if (samples.empty()) fail("holds no text.");
    return samples;
  });
}

std::string read_text(const std::filesystem::path& path) {
  std::string text = decode_text(read_file(path).text());
  // DOS ends a file with this.
  if (text.ends_with('\x1A')) text.pop_back();
  if (const std::size_t valid = valid_utf8_length(text); valid < text.size()) {
    fail("line {} is not UTF-8; it may be in a Windows code page. Save the file as UTF-8.",
         lines_of(std::string_view(text).substr(0, valid + 1)).size());
  }
  return text;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return lines;
}

}  // namespace onnxquant
