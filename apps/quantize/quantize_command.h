#pragma once

#include "console.h"
#include "pipeline/option_table.h"

namespace onnxquant {

/// The main job: quantizes a model, and prints the summary.
void quantize_command(const GivenOptions& flags, Console& console);

}  // namespace onnxquant
