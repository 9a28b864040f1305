#pragma once

#include <string>

#include "base/random.h"

namespace onnxquant {

/// Built-in text: mostly one sentence or a few, now and then a long passage, in many styles.
std::string built_in_text(Random& random);

}  // namespace onnxquant
