#include <fmt/format.h>

#include "commands.h"
#include "pipeline/write_samples.h"
#include "summary.h"

namespace onnxquant {

void sample_command(const Job& job, Log& log) {
  const std::size_t count = write_samples(job, log);
  print_summary(job, fmt::format("Samples: {}\n{}", count, wrote_line(job.output)));
}

}  // namespace onnxquant
