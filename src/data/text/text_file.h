#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "base/log.h"
#include "data/dataset.h"
#include "data/text/table.h"

namespace onnxquant {

/// A sample is one text, or a pair of texts.
using TextSample = std::vector<std::string>;

bool is_text_file(const std::filesystem::path& path);

/// Reads a sample from each line of a .txt file, or each row of a .csv, .tsv, .jsonl or .parquet table, skipping empty
/// ones. Without `columns`, the text columns are found by their names or contents, and an ambiguous table is an error.
/// Of Parquet, it reads only about `rows` rows. `tally` is set to what the file holds.
std::vector<TextSample> read_text_samples(const std::filesystem::path& path, std::span<const std::string> columns,
                                          Log& log, std::optional<std::size_t> rows = {}, Tally* tally = nullptr);

/// Returns the tally of a file of which `read` rows were read. Parquet may have more than those.
Tally tally_of_rows(const std::filesystem::path& path, std::size_t read, std::size_t passed_over);

/// Returns the text of a .jsonl file, or the rows of Parquet in that form. Nullopt for any other file.
std::optional<std::string> read_records(const std::filesystem::path& path, std::optional<std::size_t> rows);

/// Returns the cell in `label_column` for each of the samples that `read_text_samples` returns.
std::vector<std::string> read_text_labels(const std::filesystem::path& path, std::span<const std::string> columns,
                                          const std::string& label_column);

/// Parses JSON Lines into a table. Numbers and booleans are left out, except under the key `label_key`.
Table parse_records(std::string_view text, std::string_view label_key);

/// Calls `visit` with the number and the value of each line of JSON Lines that is not empty.
void for_each_record(std::string_view text, const std::function<void(std::size_t line, Json)>& visit);

/// Reads a UTF-8 or UTF-16 file as UTF-8. Any other encoding is an error that names the line.
std::string read_text(const std::filesystem::path& path);

}  // namespace onnxquant
