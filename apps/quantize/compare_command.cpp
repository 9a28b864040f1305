#include <limits>

#include "commands.h"
#include "debugging/comparison_text.h"
#include "pipeline/compare_job.h"
#include "summary.h"

namespace onnxquant {

void compare_command(const Job& job, Log& log) {
  const auto [comparison, samples] = compare_job(job, log);
  const std::size_t most_rows = job.verbose > 0 ? std::numeric_limits<std::size_t>::max() : 8;
  // The line to paste stays the last.
  print_summary(job, wrote_line(job.report) + wrote_line(job.html) + comparison_text(comparison, samples, most_rows));
}

}  // namespace onnxquant
