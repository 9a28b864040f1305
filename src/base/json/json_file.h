#pragma once

#include <filesystem>
#include <string_view>

#include "base/error.h"
#include "base/json/json.h"
#include "base/limits.h"

namespace onnxquant {

/// Parses a JSON file as people save it: UTF-8 or UTF-16, with a byte-order mark, comments or trailing commas. A
/// duplicate key in an object is refused. All errors in the contents are usage errors that name the file.
Json read_json(const std::filesystem::path& path);

/// Parses untrusted JSON, which may have comments. Nesting past `deepest_json` throws Error, since copying such a value
/// would overflow the stack. A syntax error throws nlohmann's own exception. `keep` is nlohmann's parser callback.
template <typename Value = Json>
Value parse_json(std::string_view text, const typename Value::parser_callback_t& keep = nullptr) {
  const auto check = [&](int depth, typename Value::parse_event_t event, Value& value) {
    if (depth > deepest_json) fail("nested more than {} levels deep.", deepest_json);
    return !keep || keep(depth, event, value);
  };
  return Value::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

/// The header of a JSON file that users keep: its format, the format's version, and the model that it was made for.
struct StoredHeader {
  std::string_view format;
  int version = 1;
  std::string model;
};

Json to_json(const StoredHeader& header);

template <typename T>
Json to_json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// The texts of such files for several graphs, each with the graph's name.
using StoredParts = std::vector<std::pair<std::string, std::string>>;

/// Returns the text of one file that holds all the parts. That of a single part is the part itself.
std::string join_stored(const StoredParts& parts, int indent);

/// Reads a file with a `StoredHeader`, or its part for `expected.model`. Rejects a different format or model, and a
/// version after `expected.version`.
Json read_stored(const std::filesystem::path& path, const StoredHeader& expected);

/// Serializes `json` as text that ends in a line break. A negative `indent` puts it on one line.
std::string to_text(const Json& json, int indent);

/// Returns the message of a JSON library exception, without its `[json.exception...]` prefix.
std::string explain(const Json::exception& error);

}  // namespace onnxquant
