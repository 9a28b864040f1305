#pragma once

#include <string>
#include <vector>

#include "pipeline/option_table.h"

namespace onnxquant {

struct CommandLine {
  GivenOptions options;  ///< Only those that were typed.
  bool wants_help = false;
  bool wants_version = false;
};

/// `arguments` leave out the program's name.
CommandLine parse_command_line(std::vector<std::string> arguments);

}  // namespace onnxquant
