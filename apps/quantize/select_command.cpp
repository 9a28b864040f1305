#include <fmt/format.h>

#include "commands.h"
#include "pipeline/select_job.h"
#include "printing/outline_text.h"
#include "summary.h"

namespace onnxquant {

void select_command(const Job& job, Log& log) {
  const Selected selected = select_job(job, log);
  print_summary(selected.job, ports_text("Inputs", selected.inputs) + ports_text("Outputs", selected.outputs) +
                                  fmt::format("Nodes: {} of {}\n", selected.nodes.after, selected.nodes.before) +
                                  size_line(selected.size_bytes) + wrote_line(selected.job.output));
}

}  // namespace onnxquant
