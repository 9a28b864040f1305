#pragma once

#include "base/json/json.h"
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
    /// It is null for an option that only sets others.
    std::function<Json(const Arguments&)> get;
    /// Rejects a value that is out of bounds.
    std::function<void(const Arguments&)> check;
    std::function<std::vector<std::filesystem::path>(const Arguments&)> paths;
    /// The names of all values, if the option is an enumeration.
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
  /// Whether its options affect the candidate models that a search measures.
  bool shapes_candidates = false;
};

/// Returns the main job's options, in the groups of --help.
const std::vector<OptionGroup>& option_groups();

/// Returns the options that only other commands take. A config cannot set them.
const std::vector<Option>& command_options();

/// These two list the options in order of precedence: an option overrides those before it.
std::vector<const Option*> main_options();
std::vector<const Option*> all_options();

/// Applies the options of one source on top of what `arguments` holds.
void apply_options(const GivenOptions& given, Arguments& arguments);

/// Returns the command-line words that give an option the value that it has in `arguments`. A default needs none.
std::vector<std::string> flags_for(const Option& option, const Arguments& arguments);

/// Whether the option can make the main job write another model or report, for the same inputs.
bool changes_result(const Option& option);

/// Returns the main job's options under their config keys, for the report.
Json options_json(const Arguments& arguments);

/// Rejects values that are out of bounds. A library caller can set those without going through the flags.
void check_values(const Arguments& arguments);

}  // namespace onnxquant
