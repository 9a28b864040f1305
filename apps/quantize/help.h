#pragma once

#include <string>

namespace onnxquant {

std::string help_text();

}  // namespace onnxquant
