#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "commands/options/arguments.h"
#include "commands/options/option_table.h"

namespace onnxquant {

struct Command {
  std::string_view name;     ///< It is empty for the main job.
  std::string_view purpose;  ///< Its line in the list of commands in the main job's --help.
  std::string_view opening;  ///< The text that its own --help starts with.
  std::string_view failure;  ///< The words that an error starts with if the work fails.
  /// The options that it takes, by their own names or by those of their groups.
  std::vector<std::string_view> takes;
  /// The options in its groups that it does not take.
  std::vector<std::string_view> leaves_out;
  /// The help texts of the options that mean something else here than in the main job. A config does not set those
  /// options, unless `quantizes` is true.
  std::map<std::string_view, std::string_view> own_meanings;
  /// The option that a word without a flag stands for.
  std::string_view operand;
  bool quantizes = false;
  bool runs_program = false;  ///< Whether the words after `--` are another program's command line.
  void (*run)(Arguments& arguments, Log& log);

  /// Returns the options that this command takes, with their help texts for it.
  [[nodiscard]] std::vector<OptionGroup> option_groups() const;
  [[nodiscard]] bool takes_from_config(std::string_view option) const;
};

/// Returns all commands, with the main job first.
std::span<const Command> commands();

/// This command needs the table above. The others are in src/commands/.
void completion_command(Arguments& arguments, Log& log);

}  // namespace onnxquant
