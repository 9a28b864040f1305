#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/job.h"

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

  struct Field {
    std::function<void(Job&, std::span<const std::string> texts)> set;
    /// Null for an option that only sets others.
    std::function<nlohmann::ordered_json(const Job&)> get;
    /// Rejects a value that is out of bounds.
    std::function<void(const Job&)> check;
    std::function<std::vector<std::filesystem::path>(const Job&)> paths;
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

  [[nodiscard]] bool takes_value() const { return !value_name.empty(); }
  [[nodiscard]] bool is_switch() const { return form == Form::on || form == Form::toggle; }
  [[nodiscard]] std::string key() const;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

/// Those of the main job.
const std::vector<OptionGroup>& option_groups();

/// Those that only other commands take. They are no config keys.
const std::vector<Option>& command_options();

/// In the order of precedence: an option beats those before it.
std::vector<const Option*> main_options();
std::vector<const Option*> all_options();

/// Lays one level over what `job` holds.
void apply_options(const GivenOptions& given, Job& job);

/// The words that give the main job this option as `job` has it. None for a default.
std::vector<std::string> flags_for(const Option& option, const Job& job);

/// Rejects each value that no flag would have been allowed to set.
void check_values(const Job& job);

}  // namespace onnxquant
