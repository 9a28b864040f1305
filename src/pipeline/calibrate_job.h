#pragma once

#include <filesystem>

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

struct Calibrated {
  std::filesystem::path file;
  std::size_t samples = 0;
};

/// Writes what --save-calibration would. The files of all shards merge to that of the whole.
Calibrated calibrate_job(Job job, Log& log);

}  // namespace onnxquant
