#pragma once

#include <nlohmann/json_fwd.hpp>

#include "commands/options/arguments.h"

namespace onnxquant {

/// The one declaration of an option: its flag, its config key, its help and its place in the report.
struct Option {
  enum class Form {
    on,       ///< `--name`. Its `--no-` form only undoes a config, and is not listed.
    toggle,   ///< `--name` or `--no-name`
    counter,  ///< `--name`, as often as wanted
    single,   ///< `--name VALUE`
    list,     ///< `--name A,B --name C`
    repeated  ///< `--name A --name B`
  };
  enum class PathUse { none, read, written, updated };
  enum class PathKind { file, file_or_folder, file_or_stream };

  struct Field {
    std::function<void(Arguments&, std::span<const std::string> texts)> set;
    /// Null for an option that only sets others.
    std::function<nlohmann::ordered_json(const Arguments&)> get;
    /// Rejects a value that is out of bounds.
    std::function<void(const Arguments&)> check;
    std::function<std::vector<std::filesystem::path>(const Arguments&)> paths;
    /// All values, where they have names.
    std::vector<std::string_view> choices;
  };

  std::string_view name;
  Form form = Form::single;
  Field field;
  std::string_view value_name;
  std::string_view help;
  char letter = 0;
  PathUse path_use = PathUse::none;
  PathKind path_kind = PathKind::file;

  [[nodiscard]] bool takes_value() const { return !value_name.empty(); }
  [[nodiscard]] bool is_switch() const { return form == Form::on || form == Form::toggle; }
  [[nodiscard]] std::string key() const;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
  /// Whether its options decide what the models are that a search measures.
  bool shapes_candidates = false;
};

/// Those of the main job.
const std::vector<OptionGroup>& option_groups();

/// Those that only other commands take. They are no config keys.
const std::vector<Option>& command_options();

/// In the order of precedence: an option beats those before it.
std::vector<const Option*> main_options();
std::vector<const Option*> all_options();

/// Lays one level over what `arguments` holds.
void apply_options(const GivenOptions& given, Arguments& arguments);

/// The words that give the main job this option as `arguments` has it. None for a default.
std::vector<std::string> flags_for(const Option& option, const Arguments& arguments);

/// Whether the option can make the main job write another model or report, for the same inputs.
bool changes_result(const Option& option);

/// The main job's options by their config keys, for the report.
nlohmann::ordered_json options_json(const Arguments& arguments);

/// Rejects each value that no flag would have been allowed to set.
void check_values(const Arguments& arguments);

}  // namespace onnxquant
