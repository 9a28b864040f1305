#pragma once

#include <span>

#include "data/dataset.h"
#include "data/media_file.h"
#include "data/text/database.h"

namespace onnxquant {

/// Whether `path` is a .parquet file, or a folder that holds some, also in its subfolders.
bool is_parquet(const std::filesystem::path& path);

/// The unit in which a Parquet file can be read.
struct RowGroup {
  std::filesystem::path file;
  std::size_t first_row = 0;
  std::size_t rows = 0;
  std::uint64_t first_byte = 0;
  std::uint64_t bytes = 0;
};

/// Returns groups at even intervals that hold at least `rows` rows. Data is often sorted by its label, so it takes up
/// to `places` groups even if fewer would do, as long as they are not very large.
std::vector<RowGroup> spread_row_groups(std::vector<RowGroup> groups, std::size_t rows, std::size_t places);

/// Reads Parquet with DuckDB. A `path` may be a file or a folder of them. Given a number of `rows`, a function returns
/// from that many to twice as many, from all over the data. Without one, it returns all.
class ParquetReader {
 public:
  // These two read only the footers.
  [[nodiscard]] std::vector<RowGroup> row_groups(const std::filesystem::path& path) const;
  [[nodiscard]] Tally tally(const std::filesystem::path& path) const;

  /// Returns the column of images or recordings, if there is one. It holds files, as bytes or as Hugging Face's
  /// `datasets` stores them.
  [[nodiscard]] std::optional<std::string> media_column(const std::filesystem::path& path) const;
  /// Returns the files in that column, each under the name `FILE/row N`.
  [[nodiscard]] std::vector<MediaFile> media(const std::filesystem::path& path, std::optional<std::size_t> rows) const;
  /// Returns a few of them from the start.
  [[nodiscard]] std::vector<MediaFile> first_media(const std::filesystem::path& path) const;
  /// Returns the name of each row, as `media` gives it, and its cell in `column`. Nullopt if there is no such column.
  [[nodiscard]] std::optional<Rows> cells(const std::filesystem::path& path, const std::string& column) const;

  /// Returns the other columns as JSON Lines.
  [[nodiscard]] std::string json_lines(const std::filesystem::path& path, std::optional<std::size_t> rows) const;

  /// Returns a Parquet file with rows of `groups`, which are all that it reads.
  [[nodiscard]] Buffer excerpt(std::span<const RowGroup> groups, std::size_t rows) const;

 private:
  /// Returns the name and the type of each column.
  [[nodiscard]] Rows columns(const std::filesystem::path& path) const;
  [[nodiscard]] std::vector<RowGroup> groups_for(const std::filesystem::path& path,
                                                 std::optional<std::size_t> rows) const;
  [[nodiscard]] std::vector<MediaFile> media_in(const std::filesystem::path& path, std::span<const RowGroup> groups,
                                                std::optional<std::size_t> rows) const;

  Database database_;
};

}  // namespace onnxquant
