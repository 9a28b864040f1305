// Quantizes a zoo of models, and fails at the end if any of them did.

#include <cstdio>

#include "base/formatting/encoding.h"
#include "commands/batch/run_batch.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "report/summary.h"

namespace onnxquant {

void batch_command(Arguments& arguments, Log& log) {
  // Progress is shown as lines rather than as a bar, since a batch is most often followed in a CI log.
  const auto tell = [&](const ModelResult& result, std::size_t ended, std::size_t total) {
    if (arguments.messages.quiet || arguments.batch.dry_run || result.status == Status::up_to_date) return;
    const std::string line =
        fmt::format("[{}/{}] {}: {}\n", ended, total, one_line(result.name), words_for(result.status));
    std::ignore = std::fputs(line.c_str(), stderr);
  };
  const auto [results, earlier_outputs] = run_batch(arguments, log, tell);
  const std::string left_out =
      earlier_outputs.empty()
          ? ""
          : fmt::format("Not taken as inputs, being outputs: {}\n",
                        quoted_list(earlier_outputs, arguments.messages.verbose > 0 ? earlier_outputs.size() : 3));
  print_summary(arguments, results_text(results) + left_out + wrote_line(arguments.options.report) +
                               wrote_line(arguments.batch.junit));

  std::string errors;
  for (const ModelResult& result : results) {
    if (!result.error.empty()) errors += fmt::format("\n{}: {}", one_line(result.name), result.error);
  }
  const auto count = [&](Status status) {
    return static_cast<std::size_t>(std::ranges::count(results, status, &ModelResult::status));
  };
  const std::string all = counted(results.size(), "model");
  if (count(Status::failed) > 0)
    fail("{} of {} could not be made.{}", count(Status::failed) + count(Status::gate_missed), all, errors);
  if (count(Status::gate_missed) > 0)
    throw Error(Error::Kind::gate_missed,
                fmt::format("{} of {} missed --min-sqnr.{}", count(Status::gate_missed), all, errors));
}

}  // namespace onnxquant
