#include <fmt/format.h>

#include "commands.h"
#include "pipeline/profile_job.h"
#include "summary.h"
#include "support/text.h"

namespace onnxquant {

void profile_command(const Job& job, Log& log) {
  const Profiled done = profile_job(job, log);
  const std::vector<double>& runs = done.runs_ms;
  std::string text = fmt::format("Latency on {}, over {} on {}:\n", counted(*done.job.timing_threads, "thread"),
                                 counted(runs.size(), "run"), done.samples);
  text += fmt::format("  median {:.3f} ms, best {:.3f} ms, 90th percentile {:.3f} ms\n", runs[runs.size() / 2],
                      runs.front(), runs[runs.size() * 9 / 10]);
  text += fmt::format("  loading {:.1f} ms, first run {:.3f} ms\n", done.load_ms, done.first_run_ms);
  if (done.profile) {
    const std::size_t all = done.profile->calls.size();
    text += '\n' + table_text({*done.profile, {}}, job.verbose > 0 ? all : 10);
    text += '\n' + table_text({*done.profile, {.by_node = true}}, job.verbose > 0 ? all : 5);
  }
  print_summary(done.job, text + wrote_line(done.job.output));
}

}  // namespace onnxquant
