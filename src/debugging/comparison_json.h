#pragma once

#include "debugging/comparison.h"
#include "support/json_file.h"

namespace onnxquant {

/// The findings of `compare --report`; docs/files.md has its format.
Json comparison_json(const Comparison& comparison);

}  // namespace onnxquant
