#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxquant {

/// One text, or a pair.
using TextSample = std::vector<std::string>;

/// By its extension.
bool is_text_file(const std::filesystem::path& path);

/// A line each of a .txt file, or a row each of a .csv, .tsv or .jsonl table. Without `columns`, the text columns are
/// found by their names or contents, and doubt is an error. Empty lines and rows are left out.
std::vector<TextSample> read_text_samples(const std::filesystem::path& path, std::span<const std::string> columns);

/// The cells of one more column, for each of those samples.
std::vector<std::string> read_text_labels(const std::filesystem::path& path, std::span<const std::string> columns,
                                          const std::string& label_column);

/// A UTF-8 or UTF-16 file as UTF-8. Another encoding is an error that names the line.
std::string read_text(const std::filesystem::path& path);

}  // namespace onnxquant
