#pragma once

#include <cstddef>

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// Writes what calibration would see into the folder `job.output`, as 0000.npz, 0001.npz and so on, in the data's
/// order. Returns how many.
std::size_t write_samples(Job job, Log& log);

}  // namespace onnxquant
