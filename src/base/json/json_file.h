#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string_view>

#include "base/error.h"
#include "base/limits.h"

namespace onnxquant {

using Json = nlohmann::ordered_json;

/// Parses a JSON file as people save it: UTF-8 or UTF-16, with a byte-order mark, comments or trailing commas.
/// A key that stands twice in one object is refused. Errors are wrong calls, and name the file.
Json read_json(const std::filesystem::path& path);

/// All JSON from outside is parsed here. It may have comments. Nesting past the limit is an Error, since copying such a
/// value would overflow the stack, and a syntax error is the library's own exception. `keep` is the library's callback.
template <typename Value = Json>
Value parse_json(std::string_view text, const typename Value::parser_callback_t& keep = nullptr) {
  const auto check = [&](int depth, typename Value::parse_event_t event, Value& value) {
    if (depth > deepest_json) fail("nested more than {} levels deep.", deepest_json);
    return !keep || keep(depth, event, value);
  };
  return Value::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

/// The start of a file that users store: which format it is, in which version, and for which model.
struct StoredHeader {
  std::string_view format;
  int version = 1;
  std::string model;
};

Json to_json(const StoredHeader& header);

/// Null where it is empty.
template <typename T>
Json to_json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Reads a stored file, and rejects another format, a version after `expected.version`, and another model's.
Json read_stored(const std::filesystem::path& path, const StoredHeader& expected);

/// `json` as text that ends in a line break; `indent` below 0 gives one line.
std::string to_text(const Json& json, int indent);

/// A JSON library error without its internal prefix.
std::string explain(const Json::exception& error);

}  // namespace onnxquant
