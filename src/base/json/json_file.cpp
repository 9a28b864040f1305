#include "base/json/json_file.h"

#include <set>

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

// Returns the end of the string literal, comment or single character that starts at `at`.
std::size_t token_end(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return std::min(text.find_first_of("\r\n", at), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", at + 2), text.size() - 2) + 2;
  if (text[at] == '"') {
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
  return at + 1;
}

// Replaces trailing commas with spaces, so that the lines and columns in error messages stay correct.
void blank_trailing_commas(std::string& text) {
  std::size_t comma = std::string::npos;
  for (std::size_t at = 0; at < text.size(); at = token_end(text, at)) {
    const char c = text[at];
    if (std::string_view(" \t\r\n/").find(c) != std::string_view::npos) continue;
    if ((c == '}' || c == ']') && comma != std::string::npos) text[comma] = ' ';
    comma = c == ',' ? at : std::string::npos;
  }
}

}  // namespace

Json read_json(const std::filesystem::path& path) {
  const Buffer bytes = read_file(path);
  std::string text = as_wrong_call(path.string(), [&] { return decode_text(bytes.text()); });
  blank_trailing_commas(text);

  std::vector<std::set<std::string>> keys;
  const auto check = [&](int /*depth*/, Json::parse_event_t event, const Json& value) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      fail("the key {} stands twice. Remove one.", value.dump());
    }
    return true;
  };
  try {
    return as_wrong_call(path.string(), [&] { return parse_json(text, check); });
  } catch (const Json::exception& error) {
    reject("{}: not valid JSON: {:.300}", path.string(), explain(error));
  }
}

Json to_json(const StoredHeader& header) {
  return {{"format", header.format}, {"version", header.version}, {"model", header.model}};
}

std::string join_stored(const StoredParts& parts, int indent) {
  if (parts.size() == 1) return parts.front().second;
  Json json;
  for (const auto& [name, text] : parts) {
    Json part = Json::parse(text);
    json["format"] = part["format"];
    json["version"] = part["version"];
    json["graphs"][name] = std::move(part);
  }
  return to_text(json, indent);
}

Json read_stored(const std::filesystem::path& path, const StoredHeader& expected) {
  Json json = read_json(path);
  if (json.contains("graphs") && json["graphs"].is_object()) {
    const auto is_for_model = [&](const Json& part) {
      return part.contains("model") && part["model"] == expected.model;
    };
    auto& parts = json["graphs"].get_ref<Json::object_t&>();
    if (const auto part =
            std::ranges::find_if(parts, is_for_model, [](auto& entry) -> const Json& { return entry.second; });
        part != parts.end())
      json = Json(std::move(part->second));
  }
  if (!json.is_object() || json["format"] != expected.format || !json["version"].is_number_integer()) {
    reject("{}: not a file of the format '{}'.", path.string(), expected.format);
  }
  if (json["version"] > expected.version) {
    reject("{}: has version {} of its format, and this release reads up to {}. Use a newer onnxquant.", path.string(),
           json["version"].dump(), expected.version);
  }
  if (json["model"] != expected.model) {
    reject("{}: was made for another model. Make it again from this one.", path.string());
  }
  return json;
}

std::string to_text(const Json& json, int indent) {
  std::string text = json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
  // JSON leaves some characters unescaped that can control a terminal.
  if (printable(text) != text) text = json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return text + '\n';
}

std::string explain(const Json::exception& error) {
  const std::string_view text = error.what();
  return std::string(trim(text.substr(text.find(']') + 1)));
}

}  // namespace onnxquant
