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
  std::string_view name;     ///< Empty for the main job.
  std::string_view purpose;  ///< For the list in the main job's --help.
  std::string_view opening;  ///< Of its own --help.
  std::string_view failure;  ///< What an error of the work starts with.
  /// The options that it takes, by their own names or by those of their groups.
  std::vector<std::string_view> takes;
  /// Those of its groups that it does not take.
  std::vector<std::string_view> leaves_out;
  /// The help of the options that mean something else here than in the main job. A config does not set them,
  /// unless the command `quantizes` too.
  std::map<std::string_view, std::string_view> own_meanings;
  /// The option that a word without a flag stands for.
  std::string_view operand;
  bool quantizes = false;
  void (*run)(Arguments& arguments, Log& log);

  /// With their help for this command.
  [[nodiscard]] std::vector<OptionGroup> option_groups() const;
  [[nodiscard]] bool takes_from_config(std::string_view option) const;
};

/// The main job is the first.
std::span<const Command> commands();

/// This command needs the table above. The others are in src/commands/.
void completion_command(Arguments& arguments, Log& log);

}  // namespace onnxquant
