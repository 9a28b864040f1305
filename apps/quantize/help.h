#pragma once

#include <string>

#include "command_table.h"

namespace onnxquant {

std::string help_text(const Command& command);

}  // namespace onnxquant
