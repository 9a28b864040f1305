#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace onnxquant {

/// A sample is one text, or a pair of texts.
using TextSample = std::vector<std::string>;

bool is_text_file(const std::filesystem::path& path);

/// Reads a sample from each line of a .txt file, or each row of a .csv, .tsv or .jsonl table, skipping empty ones.
/// Without `columns`, the text columns are found by their names or contents, and an ambiguous table is an error.
std::vector<TextSample> read_text_samples(const std::filesystem::path& path, std::span<const std::string> columns);

/// Returns the cell in `label_column` for each of the samples that `read_text_samples` returns.
std::vector<std::string> read_text_labels(const std::filesystem::path& path, std::span<const std::string> columns,
                                          const std::string& label_column);

/// Calls `visit` with the number and the value of each line of JSON Lines that is not empty, until it returns false.
void for_each_record(std::string_view text, const std::function<bool(std::size_t line, nlohmann::ordered_json)>& visit);

/// Reads a UTF-8 or UTF-16 file as UTF-8. Any other encoding is an error that names the line.
std::string read_text(const std::filesystem::path& path);

}  // namespace onnxquant
