#pragma once

#include "debugging/comparison.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

struct Compared {
  Comparison comparison;
  std::string samples;  ///< Their count with its noun.
};

/// Holds `job.quantized` against `job.model`, and writes the report and the page.
Compared compare_job(Job job, Log& log);

}  // namespace onnxquant
