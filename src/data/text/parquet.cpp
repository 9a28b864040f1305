#include "data/text/parquet.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/scratch_file.h"
#include "base/os/spill_file.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> parquet_files(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    if (extension_of(entry.path()) == ".parquet" && !entry.path().filename().native().starts_with('.'))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string in_quotes(std::string_view text, char quote) {
  std::string result{quote};
  for (const char c : text) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

// DuckDB takes a path for a pattern, so its wildcards go into brackets.
std::string path_literal(const fs::path& file) {
  std::string pattern;
  for (const char c : fs::absolute(file).string())
    pattern += c == '*' || c == '?' || c == '[' ? fmt::format("[{}]", c) : std::string{c};
  return in_quotes(pattern, '\'');
}

// DuckDB skips the row groups that this condition rules out.
std::string rows_of(const RowGroup& group) {
  return fmt::format(
      "read_parquet({}, file_row_number = true, hive_partitioning = false) WHERE file_row_number BETWEEN {} AND {}",
      path_literal(group.file), group.first_row, group.first_row + group.rows - 1);
}

bool holds_files(const std::string& type) {
  return type == "BLOB" ||
         (type.starts_with("STRUCT(") && type.find("bytes BLOB") != std::string::npos && type.ends_with(')'));
}

fs::path row_name(const RowGroup& group, const std::string& number) { return group.file / ("row " + number); }

}  // namespace

bool is_parquet(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? !parquet_files(path).empty() : extension_of(path) == ".parquet";
}

std::vector<RowGroup> spread_row_groups(std::vector<RowGroup> groups, std::optional<std::size_t> rows) {
  for (std::size_t count = 1; rows && count < groups.size(); ++count) {
    std::vector<RowGroup> chosen;
    std::size_t held = 0;
    for (std::size_t at = 0; at < count; ++at) held += chosen.emplace_back(groups[at * groups.size() / count]).rows;
    if (held >= *rows) return chosen;
  }
  return groups;
}

std::vector<RowGroup> ParquetReader::row_groups(const fs::path& path) const {
  constexpr std::string_view start = "least(nullif(dictionary_page_offset, 0), data_page_offset)";
  std::vector<RowGroup> groups;
  for (const fs::path& file : parquet_files(path)) {
    std::size_t first_row = 0;
    for (const auto& cells : database_.query(
             fmt::format("SELECT max(row_group_num_rows), min({0}), max({0} + total_compressed_size) - min({0}) FROM "
                         "parquet_metadata({1}) GROUP BY row_group_id ORDER BY row_group_id",
                         start, path_literal(file)))) {
      const auto number = [&](std::size_t at) { return parse_number<std::size_t>(cells[at]).value_or(0); };
      if (number(0) > 0) groups.push_back({file, first_row, number(0), number(1), number(2)});
      first_row += number(0);
    }
  }
  return groups;
}

Rows ParquetReader::columns(const fs::path& path) const {
  return database_.query(
      fmt::format("SELECT column_name, column_type FROM (DESCRIBE FROM read_parquet({}, hive_partitioning = false))",
                  path_literal(parquet_files(path).at(0))));
}

std::optional<std::string> ParquetReader::media_column(const fs::path& path) const {
  Rows found = columns(path);
  std::erase_if(found, [](const auto& column) { return !holds_files(column[1]); });
  // A second column of images holds the masks or the depths that are to be predicted.
  std::ranges::stable_partition(found, [](const auto& column) {
    return std::ranges::count(std::array<std::string_view, 4>{"image", "img", "pixel_values", "audio"},
                              lower_case(column[0])) > 0;
  });
  return found.empty() ? std::nullopt : std::optional(found[0][0]);
}

std::vector<MediaFile> ParquetReader::media(const fs::path& path, std::optional<std::size_t> rows) const {
  const std::string name = media_column(path).value();
  const Rows all = columns(path);
  const bool is_plain = std::ranges::count(all, std::vector<std::string>{name, "BLOB"}) > 0;
  const std::vector<RowGroup> groups = spread_row_groups(row_groups(path), rows);
  std::size_t held = 0;
  for (const RowGroup& group : groups) held += group.rows;
  const std::size_t step = std::max<std::size_t>(held / rows.value_or(held + 1), 1);

  SpillFile spill;
  std::vector<MediaFile> files;
  for (const RowGroup& group : groups) {
    for (auto& cells : database_.query_bytes(fmt::format(
             "SELECT file_row_number::VARCHAR, coalesce({}{}, ''::BLOB) FROM {} AND (file_row_number - {}) % {} = 0",
             in_quotes(name, '"'), is_plain ? "" : ".bytes", rows_of(group), group.first_row, step)))
      files.push_back({row_name(group, cells[0]), spill.spill(Buffer::own(std::move(cells[1])))});
  }
  return files;
}

std::optional<Rows> ParquetReader::cells(const fs::path& path, const std::string& column) const {
  if (std::ranges::none_of(columns(path), [&](const auto& own) { return lower_case(own[0]) == lower_case(column); }))
    return std::nullopt;
  Rows rows;
  for (const RowGroup& group : row_groups(path)) {
    for (const auto& cells :
         database_.query(fmt::format("SELECT file_row_number, {} FROM {}", in_quotes(column, '"'), rows_of(group))))
      rows.push_back({row_name(group, cells[0]), cells[1]});
  }
  return rows;
}

std::string ParquetReader::json_lines(const fs::path& path, std::optional<std::size_t> rows) const {
  std::vector<std::string> names;
  for (const auto& column : columns(path)) {
    if (column[1].find("BLOB") == std::string::npos) names.push_back(in_quotes(column[0], '"'));
  }
  if (names.empty()) fail("has no column of text.");
  std::string text;
  for (const RowGroup& group : spread_row_groups(row_groups(path), rows)) {
    for (const auto& cells : database_.query(
             fmt::format("SELECT to_json(struct_pack({})) FROM {}", fmt::join(names, ", "), rows_of(group))))
      text.append(cells[0]).append("\n");
  }
  return text;
}

Buffer ParquetReader::excerpt(std::span<const RowGroup> groups) const {
  std::vector<std::string> parts;
  for (const RowGroup& group : groups) parts.push_back("SELECT * EXCLUDE (file_row_number) FROM " + rows_of(group));
  const ScratchFile file(ScratchFile::Content::kept);
  database_.execute(fmt::format("COPY ({}) TO '{}' (FORMAT parquet, USE_TMP_FILE false)",
                                fmt::join(parts, " UNION ALL BY NAME "), file.path().string()));
  return read_file(file.path());
}

}  // namespace onnxquant
