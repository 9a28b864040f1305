// The main command, and `tune`, which is the same with a search.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/main_job.h"
#include "commands/options/settle.h"
#include "report/summary.h"

namespace onnxquant {

void quantize_command(Arguments& arguments, Log& log) {
  const Outcome outcome = run_main_job(arguments, nullptr, log);
  print_summary(arguments, main_job_summary(outcome, arguments.options, arguments.messages.verbose > 0) +
                               wrote_line(arguments.other.png) +
                               (outcome.missed_gate ? "" : wrote_line(arguments.files.output)));
  if (outcome.missed_gate) throw Error(Error::Kind::gate_missed, *outcome.missed_gate);
}

void tune_command(Arguments& arguments, Log& log) {
  settle_tuning(arguments);
  quantize_command(arguments, log);
}

}  // namespace onnxquant
