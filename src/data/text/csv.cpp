#include "data/text/csv.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/os/atomic_write.h"
#include "base/os/scratch_file.h"
#include "data/text/unicode.h"

namespace onnxquant {
namespace {

// Writes `text` to `file`, since DuckDB reads only files. The arguments allow any line length, and no comments.
std::string common_arguments(const ScratchFile& file, std::string_view text) {
  write_file(file.path(), std::string(text));
  return fmt::format("'{}', header = false, comment = '', max_line_size = {}, buffer_size = {}", file.path().string(),
                     text.size() + 64, text.size() + 1024);
}

// Returns the properly quoted cells, and each single quote outside of them that `stray` matches.
std::vector<std::string_view> quoted_parts(std::string_view text, char delimiter, std::string_view stray) {
  const Pattern expression(fmt::format(R"x((?<![^{0}\n])"(?:[^"]++|"")*+"(?![^{0}\n])|{1})x", delimiter, stray));
  std::vector<std::string_view> parts;
  for (const auto [first, end] : expression.find_all(text)) parts.push_back(text.substr(first, end - first));
  return parts;
}

// TSV data sets mostly use no quoting. A quote outside a quoted cell shows that, since spreadsheets write none.
// So does a "cell" that holds both a line break and a tab, which is a quotation that spans several rows.
bool uses_quoting(std::string_view text, char delimiter) {
  return std::ranges::none_of(quoted_parts(text, delimiter, "\""), [&](std::string_view part) {
    const auto holds = [&](char c) { return part.find(c) != std::string_view::npos; };
    return part.size() == 1 || (delimiter == '\t' && holds('\t') && holds('\n'));
  });
}

std::optional<std::size_t> find_unclosed_quote(std::string_view text, char delimiter) {
  for (const std::string_view part : quoted_parts(text, delimiter, fmt::format(R"x((?<![^{}\n])")x", delimiter))) {
    if (part.size() == 1) return static_cast<std::size_t>(part.data() - text.data());
  }
  return std::nullopt;
}

std::size_t line_ends_in(std::string_view text) { return static_cast<std::size_t>(std::ranges::count(text, '\n')); }

}  // namespace

CsvReader::Dialect CsvReader::sniff(std::string_view text) const {
  const ScratchFile file(ScratchFile::Content::kept);
  const std::vector<std::string> found =
      database_
          .query(fmt::format("SELECT Delimiter, len(Columns), SkipRows FROM sniff_csv({}, all_varchar = true)",
                             common_arguments(file, text)))
          .at(0);
  const std::size_t columns = std::stoul(found[1]);
  return columns > 1 ? Dialect{found[0].at(0), columns, std::stoul(found[2])} : Dialect{};
}

CsvReader::Records CsvReader::read(std::string_view text, const Dialect& dialect, bool pads) const {
  const char delimiter = dialect.columns == 1 ? '\x1F' : dialect.delimiter;
  const bool has_quoting = (delimiter != '\t' && dialect.columns > 1) || uses_quoting(text, delimiter);
  // DuckDB would silently drop everything after a quote that is never closed.
  if (const auto open = has_quoting ? find_unclosed_quote(text, delimiter) : std::nullopt)
    return {.broken_quote = line_ends_in(text.substr(0, *open))};

  const ScratchFile file(ScratchFile::Content::kept);
  std::vector<std::string> columns;
  while (columns.size() < dialect.columns) columns.push_back(fmt::format("c{}: 'VARCHAR'", columns.size()));
  Records records{database_.query(fmt::format(
      "FROM read_csv({0}, auto_detect = false, columns = {{{1}}}, delim = '{2}', quote = '{3}', escape = '{3}', "
      "null_padding = {4}, parallel = false, store_rejects = true)",
      common_arguments(file, text), fmt::join(columns, ", "), delimiter, has_quoting ? "\"" : "", pads))};

  // DuckDB numbers records, but a quoted cell may span lines, so line numbers are computed from byte positions.
  std::size_t position = 0;
  std::size_t line = 0;
  for (const auto& rejected : database_.query("SELECT DISTINCT line_byte_position FROM reject_errors "
                                              "WHERE scan_id = (SELECT max(scan_id) FROM reject_scans) ORDER BY 1")) {
    const std::size_t start =
        std::min(text.find_first_not_of('\n', std::max(std::stoul(rejected[0]), 1UL) - 1), text.size());
    line += line_ends_in(text.substr(position, start - position));
    position = start;
    records.misfits.push_back(line);
  }
  return records;
}

}  // namespace onnxquant
