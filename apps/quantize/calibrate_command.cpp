#include <fmt/format.h>

#include "commands.h"
#include "pipeline/calibrate_job.h"
#include "summary.h"

namespace onnxquant {

void calibrate_command(const Job& job, Log& log) {
  const auto [file, samples] = calibrate_job(job, log);
  Job printed = job;
  printed.output = file;
  print_summary(printed, fmt::format("Samples: {}\n{}", samples, wrote_line(file)));
}

}  // namespace onnxquant
