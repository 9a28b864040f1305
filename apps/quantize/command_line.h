#pragma once

#include <string>
#include <vector>

#include "command_table.h"

namespace onnxquant {

struct CommandLine {
  GivenOptions options;              ///< It holds only the options that were typed.
  std::vector<std::string> program;  ///< The words after `--`, for a command that runs a program.
  bool wants_help = false;
  bool wants_version = false;
};

/// `arguments` must not include the names of the program and the command.
CommandLine parse_command_line(const Command& command, std::vector<std::string> arguments);

}  // namespace onnxquant
