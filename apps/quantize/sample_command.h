#pragma once

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// Writes the inputs that calibration would see.
void sample_command(const Job& job, Log& log);

}  // namespace onnxquant
