#include "commands/options/config.h"

#include <ranges>

#include "base/json/json_file.h"
#include "commands/options/option_table.h"

namespace onnxquant {
namespace {

struct Key {
  const Option* option = nullptr;
  bool negated = false;
};

std::map<std::string, Key> known_keys() {
  std::map<std::string, Key> keys;
  for (const Option* option : main_options()) {
    keys[option->key()] = {.option = option};
    if (option->is_switch()) keys["no_" + option->key()] = {.option = option, .negated = true};
  }
  keys.erase("config");
  for (const auto& [other, key] : {std::pair{"calibration_method", "method"},
                                   {"op_types_to_quantize", "op_types"},
                                   {"nodes_to_exclude", "exclude_nodes"},
                                   {"calibration_save_path", "save_calibration"},
                                   {"calibration_load_path", "load_calibration"}}) {
    keys[other] = keys.at(key);
  }
  return keys;
}

std::string text_of(const Json& value, const Key& key, const std::filesystem::path& folder) {
  const Option& option = *key.option;
  if (option.form == Option::Form::counter && value.is_boolean()) return value.get<bool>() ? "1" : "0";
  if (!option.takes_value() && option.form != Option::Form::counter) {
    if (!value.is_boolean()) reject("{:.60} is neither true nor false.", value.dump());
    return value.get<bool>() == key.negated ? "false" : "true";
  }
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    bool is_path = option.path_use != Option::PathUse::none && !is_standard_stream(text) && !is_named_model(text);
    if (option.name == "model-id") is_path = std::filesystem::is_directory(folder / text);
    if (option.name == "labels") is_path = std::filesystem::is_regular_file(folder / text);
    return is_path && !text.empty() ? (folder / text).string() : text;
  }
  if (!value.is_number() || option.path_use != Option::PathUse::none) {
    reject("{:.60} is not a value for --{} {}.", value.dump(), option.name, option.value_name);
  }
  // Some JSON writers spell every number with a fraction, so 50.0 must become 50.
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump();
}

std::vector<std::string> texts_of(const Json& value, const Key& key, const std::filesystem::path& folder) {
  const bool takes_many = key.option->form == Option::Form::list || key.option->form == Option::Form::repeated;
  if (!takes_many || !value.is_array()) return {text_of(value, key, folder)};
  std::vector<std::string> texts;
  for (const Json& item : value) texts.push_back(text_of(item, key, folder));
  return texts;
}

// Reduces a key to its letters and digits, so that `--Min-SQNR` and `minSqnr` are both like `min_sqnr`.
std::string bare_key(std::string_view key) {
  std::string bare = lower_case(key);
  std::erase_if(bare, [](char letter) { return letter == '-' || letter == '_' || letter == ' ' || letter == '.'; });
  return bare;
}

bool is_close(std::string_view key, std::string_view known) {
  const std::string bare = bare_key(key);
  const std::string wanted = bare_key(known);
  const std::size_t length = std::min(bare.size(), wanted.size());
  const std::size_t slips_allowed = (length >= 5 ? 1 : 0) + (length >= 7 ? 1 : 0);
  return edit_distance(bare, wanted) <= slips_allowed;
}

constexpr std::array gate_keys{"min_sqnr", "max_kl", "max_drop"};

// Returns the key of the gate that `key` seems to mean, also with a unit as in `min_sqnr_db`, or null.
const char* gate_like(std::string_view key) {
  const auto* const found = std::ranges::find_if(gate_keys, [&](const char* gate) {
    return is_close(key, gate) || bare_key(key).find(bare_key(gate)) != std::string::npos;
  });
  return found == gate_keys.end() ? nullptr : *found;
}

// Configs are shared with other tools, whose keys are passed over. But a slip must not switch an option off.
void pass_over_unknown_key(const std::string& name, const std::map<std::string, Key>& keys, const std::string& where,
                           Log& log) {
  const auto names = std::views::keys(keys);
  const std::vector<std::string> known(names.begin(), names.end());
  const std::string likeliest = gate_like(name) ? gate_like(name) : nearest(name, known);
  if (gate_like(name) || is_close(name, likeliest))
    reject("{}: the key '{}' is unknown. Did you mean '{}'?", where, name, likeliest);
  log.warn("{}: the key '{}' is unknown, and is ignored. The nearest is '{}'.", where, name, likeliest);
}

// A file whose options would all be ignored is most likely a mistake.
void warn_of_missing_section(const Json& json, const std::filesystem::path& path, Log& log) {
  if (json.empty()) return;
  log.warn(R"({}: has no "quant" section, so it sets nothing. Write it as {{"quant": {{"samples": 50}}}}.)",
           path.string());
}

}  // namespace

void refuse_stray_gates(const Json& owner, const std::string& where) {
  for (const auto& [key, value] : owner.items()) {
    if (const char* gate = value.is_null() ? nullptr : gate_like(key))
      reject(
          R"({}: the gate '{}' stands outside "quant", where it would not count. Write it as {{"quant": {{"{}": ...}}}}.)",
          where, key, gate);
    // The section itself may be misspelt, as in "Quant" or "quantization".
    if (key != "quant" && value.is_object() && bare_key(key).starts_with("qua")) refuse_stray_gates(value, where);
  }
}

GivenOptions read_config(const std::filesystem::path& path, Log& log) {
  if (!std::filesystem::exists(path)) reject("--config: '{}' does not exist.", path.string());
  if (std::filesystem::is_directory(path)) reject("--config: '{}' is a folder.", path.string());
  const Json json = read_json(path);
  if (!json.is_object()) reject(R"({}: must have the form {{"quant": {{...}}}}.)", path.string());
  refuse_stray_gates(json, path.string());
  if (!json.contains("quant")) warn_of_missing_section(json, path, log);
  return read_section(json.value("quant", Json()), path.string(), path.parent_path(), log);
}

GivenOptions read_section(const Json& section, const std::string& where, const std::filesystem::path& folder,
                          Log& log) {
  if (section.is_null()) return {};
  if (!section.is_object()) reject(R"({}: "quant" must have the form {{...}}.)", where);

  const std::map<std::string, Key> keys = known_keys();
  GivenOptions given;
  for (const auto& [name, value] : section.items()) {
    const auto key = keys.find(name);
    if (key == keys.end() && std::ranges::count(command_options(), name, &Option::key) > 0) {
      log.warn("{}: the key '{}' is ignored. That option can only be given as a flag.", where, name);
    } else if (key == keys.end()) {
      pass_over_unknown_key(name, keys, where, log);
    } else if (!value.is_null()) {
      Given said{.origin = fmt::format("{}, key '{}'", where, name)};
      said.texts = with_context(said.origin, [&] { return texts_of(value, key->second, folder); });
      const auto [earlier, is_new] = given.try_emplace(std::string(key->second.option->name), said);
      if (!is_new && earlier->second.texts != said.texts) {
        reject("{}: contradicts {}. Remove one.", said.origin, earlier->second.origin);
      }
    }
  }
  return given;
}

Arguments resolve_arguments(const GivenOptions& flags, Log& log, const std::function<bool(std::string_view)>& applies) {
  Arguments arguments;
  arguments.flags = flags;
  apply_options(flags, arguments);
  if (arguments.files.config.empty()) return arguments;
  GivenOptions config = read_config(arguments.files.config, log);
  if (applies) std::erase_if(config, [&](const auto& entry) { return !applies(entry.first); });
  arguments = {};
  arguments.flags = flags;
  apply_options(config, arguments);
  apply_options(flags, arguments);
  return arguments;
}

}  // namespace onnxquant
