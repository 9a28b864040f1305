#pragma once

#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

/// What `job.model` holds, in `job.format`.
std::string print_job(Job job, Log& log);

}  // namespace onnxquant
