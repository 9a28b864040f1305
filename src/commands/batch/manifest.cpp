#include "base/json/json_file.h"
#include "commands/batch/entries.h"
#include "commands/options/config.h"
#include "commands/options/option_table.h"

namespace onnxquant {
namespace {

GivenOptions checked_section(const Json& owner, const std::string& where, const std::filesystem::path& folder,
                             Log& log) {
  refuse_stray_gates(owner, where);
  GivenOptions given = read_section(owner.value("quant", Json()), where, folder, log);
  Arguments trial;
  apply_options(given, trial);
  return given;
}

void warn_of_other_keys(const Json& json, const std::set<std::string>& known, const std::string& where, Log& log) {
  for (const auto& [key, value] : json.items()) {
    if (!known.contains(key))
      log.warn(R"({}: the key '{}' is unknown, and is ignored. Options go into "quant".)", where, key);
  }
}

std::string path_in(const Json& item, const std::string& key, const std::string& where) {
  const Json value = item.value(key, Json());
  if (value.is_null()) return "";
  std::string text = value.is_string() ? value.get<std::string>() : "";
  if (text.empty() || is_standard_stream(text) || text.find('\0') != std::string::npos)
    reject(R"({}: "{}" must name a file, and is {:.60}.)", where, key, value.dump());
  return text;
}

}  // namespace

std::vector<Listed> read_manifest(const std::filesystem::path& path, const std::filesystem::path& output_folder,
                                  Log& log) {
  const Json json = read_json(path);
  if (!json.is_object() || !json.value("models", Json()).is_array()) {
    reject(R"({}: a manifest has the form {{"models": [{{"model": "a.onnx"}}]}}. A config goes after -c.)",
           path.string());
  }
  warn_of_other_keys(json, {"models", "quant", "$schema"}, path.string(), log);
  const std::filesystem::path folder = path.parent_path();
  const GivenOptions shared = checked_section(json, path.string(), folder, log);
  std::vector<Listed> models;
  for (const Json& written : json["models"]) {
    const std::string where = fmt::format("{}, models[{}]", path.string(), models.size());
    const Json item = written.is_object() ? written : Json{{"model", written}};
    warn_of_other_keys(item, {"model", "output", "quant"}, where, log);
    const std::string model = path_in(item, "model", where);
    const std::string output = path_in(item, "output", where);
    if (model.empty()) reject(R"({}: has no "model".)", where);
    models.push_back(
        {.model = is_named_model(model) ? model : (folder / model).string(),
         .output = output.empty() ? "" : ((output_folder.empty() ? folder : output_folder) / output).string(),
         .is_in_manifest = true,
         .shared = shared,
         .own = checked_section(item, where, folder, log)});
  }
  return models;
}

}  // namespace onnxquant
