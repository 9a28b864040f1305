#pragma once

#include <string>

#include "base/random.h"

namespace onnxquant {

/// Draws a text from built-in sentences of many styles: usually one or two sentences, and sometimes a long passage.
std::string built_in_text(Random& random);

/// These two draw a candidate of zero-shot classification: a hypothesis about a text, and a caption for an image.
std::string built_in_hypothesis(Random& random);
std::string built_in_caption(Random& random);

}  // namespace onnxquant
