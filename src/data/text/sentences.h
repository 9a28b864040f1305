#pragma once

#include <string>

#include "base/random.h"

namespace onnxquant {

/// Draws a text from built-in sentences of many styles: usually one or two sentences, and sometimes a long passage.
std::string built_in_text(Random& random);

}  // namespace onnxquant
