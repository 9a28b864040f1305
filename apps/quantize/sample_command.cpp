#include "sample_command.h"

#include <fmt/format.h>

#include "pipeline/write_samples.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {

void sample_command(const Job& job, Log& log) {
  const std::size_t count = write_samples(job, log);
  if (!job.quiet) write_standard_output(printable(fmt::format("Samples: {}\nWrote {}\n", count, job.output.string())));
}

}  // namespace onnxquant
