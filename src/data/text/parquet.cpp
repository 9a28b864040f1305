#include "data/text/parquet.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/scratch_file.h"
#include "base/os/spill_file.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t small_data_bytes = std::uint64_t{64} << 20U;

std::vector<fs::path> parquet_files(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files = files_below(path);
  // Spark and Delta Lake keep their own bookkeeping in folders such as _delta_log.
  const auto is_internal = [](const fs::path& folder) { return folder.native().starts_with('_'); };
  std::erase_if(files, [&](const fs::path& file) {
    return extension_of(file) != ".parquet" ||
           std::ranges::any_of(file.lexically_relative(path).parent_path(), is_internal);
  });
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

std::size_t rows_in(std::span<const RowGroup> groups) {
  std::size_t rows = 0;
  for (const RowGroup& group : groups) rows += group.rows;
  return rows;
}

std::uint64_t bytes_in(std::span<const RowGroup> groups) {
  std::uint64_t bytes = 0;
  for (const RowGroup& group : groups) bytes += group.bytes;
  return bytes;
}

// What one query reads: its file, and all that follows FROM.
struct Scan {
  fs::path file;
  std::string source;
};

// Every query parses the file's whole footer, so neighbouring groups share one, as far as its result stays small.
std::vector<RowGroup> joined_neighbours(std::span<const RowGroup> groups) {
  std::vector<RowGroup> runs;
  for (const RowGroup& group : groups) {
    const bool follows = !runs.empty() && runs.back().file == group.file &&
                         runs.back().first_row + runs.back().rows == group.first_row &&
                         runs.back().bytes + group.bytes <= small_data_bytes;
    if (!follows) {
      runs.push_back(group);
      continue;
    }
    runs.back().rows += group.rows;
    runs.back().bytes += group.bytes;
  }
  return runs;
}

// DuckDB skips the row groups that BETWEEN rules out. Of the others, row n is taken if the fraction of n times the
// golden ratio is small. That spreads the rows evenly, and unlike every tenth row, it follows no period of the data.
std::vector<Scan> scans_of(std::span<const RowGroup> groups, std::optional<std::size_t> rows) {
  // The sequence may fall short of its share by a few rows.
  constexpr std::size_t spare_rows = 8;
  const std::size_t step = rows ? rows_in(groups) / (*rows + spare_rows) : 1;
  std::vector<Scan> scans;
  std::size_t before = 0;
  for (const RowGroup& run : joined_neighbours(groups)) {
    std::string source = fmt::format(
        "read_parquet({}, file_row_number = true, hive_partitioning = false) WHERE file_row_number BETWEEN {} AND {}",
        path_literal(run.file), run.first_row, run.first_row + run.rows - 1);
    if (step > 1)
      source += fmt::format(" AND ((file_row_number - {} + {}) * {}::DOUBLE) % 1 * {} < 1", run.first_row, before,
                            std::numbers::phi, step);
    scans.push_back({run.file, std::move(source)});
    before += run.rows;
  }
  return scans;
}

bool holds_files(const std::string& type) {
  return type == "BLOB" ||
         (type.starts_with("STRUCT(") && type.find("bytes BLOB") != std::string::npos && type.ends_with(')'));
}

fs::path row_name(const Scan& scan, const std::string& number) { return scan.file / ("row " + number); }

}  // namespace

bool is_parquet(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? !parquet_files(path).empty() : extension_of(path) == ".parquet";
}

std::vector<RowGroup> spread_row_groups(std::vector<RowGroup> groups, std::size_t rows, std::size_t places) {
  constexpr std::uint64_t most_bytes = 4 * small_data_bytes;
  const std::size_t affordable = most_bytes * groups.size() / std::max<std::uint64_t>(bytes_in(groups), 1);
  for (std::size_t count = std::max<std::size_t>(std::min(places, affordable), 1); count < groups.size();
       count += 1 + (count / 8)) {
    std::vector<RowGroup> chosen(count);
    for (std::size_t at = 0; at < count; ++at) chosen[at] = groups[at * groups.size() / count];
    if (rows_in(chosen) >= rows) return chosen;
  }
  return groups;
}

std::vector<RowGroup> ParquetReader::groups_for(const fs::path& path, std::optional<std::size_t> rows) const {
  constexpr std::size_t places = 64;
  std::vector<RowGroup> groups = row_groups(path);
  if (!rows || bytes_in(groups) <= small_data_bytes) return groups;
  return spread_row_groups(std::move(groups), *rows, places);
}

Tally ParquetReader::tally(const fs::path& path) const {
  return {.unit = "row", .found = rows_in(row_groups(path)), .tables = parquet_files(path).size()};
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

std::vector<MediaFile> ParquetReader::media_in(const fs::path& path, std::span<const RowGroup> groups,
                                               std::optional<std::size_t> rows) const {
  const std::string name = media_column(path).value();
  const bool is_plain = std::ranges::count(columns(path), std::vector<std::string>{name, "BLOB"}) > 0;
  SpillFile spill;
  std::vector<MediaFile> files;
  for (const Scan& scan : scans_of(groups, rows)) {
    for (auto& cells :
         database_.query_bytes(fmt::format("SELECT file_row_number::VARCHAR, coalesce({}{}, ''::BLOB) FROM {}",
                                           in_quotes(name, '"'), is_plain ? "" : ".bytes", scan.source)))
      files.push_back({row_name(scan, cells[0]), spill.spill(Buffer::own(std::move(cells[1])))});
  }
  return files;
}

std::vector<MediaFile> ParquetReader::media(const fs::path& path, std::optional<std::size_t> rows) const {
  return media_in(path, groups_for(path, rows), rows);
}

std::vector<MediaFile> ParquetReader::first_media(const fs::path& path) const {
  constexpr std::size_t few = 8;
  return media_in(path, spread_row_groups(row_groups(path), few, 1), few);
}

std::optional<Rows> ParquetReader::cells(const fs::path& path, const std::string& column) const {
  if (std::ranges::none_of(columns(path), [&](const auto& own) { return lower_case(own[0]) == lower_case(column); }))
    return std::nullopt;
  Rows rows;
  for (const Scan& scan : scans_of(row_groups(path), {})) {
    for (const auto& cells :
         database_.query(fmt::format("SELECT file_row_number, {} FROM {}", in_quotes(column, '"'), scan.source)))
      rows.push_back({row_name(scan, cells[0]), cells[1]});
  }
  return rows;
}

std::string ParquetReader::json_lines(const fs::path& path, std::optional<std::size_t> rows) const {
  std::string text;
  for (const Scan& scan : scans_of(groups_for(path, rows), rows)) {
    // The files of a folder may differ in their columns.
    std::vector<std::string> names;
    for (const auto& column : columns(scan.file)) {
      if (column[1].find("BLOB") == std::string::npos) names.push_back(in_quotes(column[0], '"'));
    }
    if (names.empty()) fail("'{}' has no column of text.", scan.file.filename().string());
    for (const auto& cells :
         database_.query(fmt::format("SELECT to_json(struct_pack({})) FROM {}", fmt::join(names, ", "), scan.source)))
      text.append(cells[0]).append("\n");
  }
  return text;
}

Buffer ParquetReader::excerpt(std::span<const RowGroup> groups, std::size_t rows) const {
  std::vector<std::string> parts;
  for (const Scan& scan : scans_of(groups, rows))
    parts.push_back("SELECT * EXCLUDE (file_row_number) FROM " + scan.source);
  const ScratchFile file(ScratchFile::Content::kept);
  database_.execute(fmt::format("COPY ({}) TO '{}' (FORMAT parquet, USE_TMP_FILE false)",
                                fmt::join(parts, " UNION ALL BY NAME "), file.path().string()));
  return read_file(file.path());
}

}  // namespace onnxquant
