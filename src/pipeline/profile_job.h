#pragma once

#include "analysis/time_table.h"
#include "pipeline/job.h"
#include "support/log.h"

namespace onnxquant {

struct Profiled {
  Job job;
  std::string samples;  ///< Their count with its noun.
  double load_ms = 0;
  double first_run_ms = 0;
  std::vector<double> runs_ms;     ///< Sorted; after the warm-up, and without the profiler.
  std::optional<Profile> profile;  ///< Empty where no kernel ran.
};

/// Times `job.model`, and writes ONNX Runtime's profile of it.
Profiled profile_job(Job job, Log& log);

/// Reads `job.profile`, and writes the table and the chart.
TimeTable plot_job(const Job& job, Log& log);

}  // namespace onnxquant
