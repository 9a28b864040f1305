#include "commands.h"
#include "pipeline/profile_job.h"
#include "summary.h"

namespace onnxquant {

void plot_command(const Job& job, Log& log) {
  const TimeTable table = plot_job(job, log);
  print_summary(
      job, table_text(table, job.verbose > 0 ? table.rows.size() : 30) + wrote_line(job.csv) + wrote_line(job.png));
}

}  // namespace onnxquant
