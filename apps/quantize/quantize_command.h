#pragma once

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// The main job: quantizes a model, and prints the summary.
void quantize_command(const Job& job, Log& log);

}  // namespace onnxquant
