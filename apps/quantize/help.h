#pragma once

#include <string>

#include "commands.h"

namespace onnxquant {

std::string help_text(const Command& command);

}  // namespace onnxquant
