#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxquant {

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);

/// Splits `text` at each separator, and trims the parts. Empty parts are kept.
std::vector<std::string> split(std::string_view text, char separator);

/// Splits `text` into lines, without their line endings, which may be LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text);

/// Formats names as `'a', 'b', 'c'`, and only counts those after the first `limit`.
std::string quoted_list(std::span<const std::string> names, std::size_t limit = 8);

/// Returns a sentence that quotes the last line of a program's `output`, to end a message with. Empty for no output.
std::string with_last_line(std::string_view output);

/// Returns the bytes of `text` as the pointer type that C libraries take. The result is never null.
const unsigned char* unsigned_bytes(std::string_view text);

/// Formats a count with its noun, as in `1 sample` or `2 samples`.
std::string counted(std::size_t count, std::string_view noun);

/// Formats a size in bytes, as in `25.1 MiB`.
std::string byte_size(std::uint64_t bytes);

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
bool matches_wildcard(std::string_view pattern, std::string_view text);

/// Counts the letters that must be added, removed or replaced to turn one text into another.
std::size_t edit_distance(std::string_view from, std::string_view to);

/// Returns the candidate with the smallest edit distance to `text`, or an empty string if there are no candidates.
std::string nearest(std::string_view text, std::span<const std::string> candidates);

/// Compares strings in natural order, in which runs of digits count by their value: `s2` comes before `s10`.
bool natural_less(std::string_view left, std::string_view right);

/// Returns a hash in hex digits that is the same on every machine and in every release, so that files may store it.
std::string stable_hash(std::string_view text);

/// Returns the extension in lower case and with its dot, as in `.csv`.
std::string extension_of(const std::filesystem::path& path);

/// Parses all of `text`, apart from surrounding whitespace, as a number. Returns nullopt if it is not one.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

}  // namespace onnxquant
