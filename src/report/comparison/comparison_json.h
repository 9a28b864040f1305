#pragma once

#include "base/json/json_file.h"
#include "evaluation/sensitivity/comparison.h"

namespace onnxquant {

/// The findings of `compare --report`; docs/files.md has its format.
Json comparison_json(const Comparison& comparison);

}  // namespace onnxquant
