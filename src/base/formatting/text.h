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

/// The trimmed parts between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

/// The lines without their ends, which may be LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text);

/// `'a', 'b', 'c'`, cut short after `limit` names.
std::string quoted_list(std::span<const std::string> names, std::size_t limit = 8);

/// What to add to a message about a program that printed `output`; empty if that is.
std::string with_last_line(std::string_view output);

/// For C libraries. Never null.
const unsigned char* unsigned_bytes(std::string_view text);

/// `1 sample`, `2 samples`.
std::string counted(std::size_t count, std::string_view noun);

/// `25.1 MiB`.
std::string byte_size(std::uint64_t bytes);

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
bool matches_wildcard(std::string_view pattern, std::string_view text);

/// The candidate with the smallest edit distance; empty if there is no candidate.
std::string nearest(std::string_view text, std::span<const std::string> candidates);

/// Orders runs of digits by their value: `s2` comes before `s10`.
bool natural_less(std::string_view left, std::string_view right);

/// `.csv`, in lower case.
std::string extension_of(const std::filesystem::path& path);

/// The number that the whole of `text` spells.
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
