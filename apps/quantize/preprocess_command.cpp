#include <fmt/format.h>

#include "analysis/closeness.h"
#include "commands.h"
#include "pipeline/preprocess_job.h"
#include "printing/outline_text.h"
#include "summary.h"
#include "support/tables.h"

namespace onnxquant {
namespace {

std::string operator_lines(const BeforeAfter<Preprocessed::Census>& census) {
  std::map<std::string, BeforeAfter<std::size_t>> counts;
  for (const auto& [type, count] : census.before.operators) counts[type].before = count;
  for (const auto& [type, count] : census.after.operators) counts[type].after = count;
  Rows rows;
  for (const auto& [type, count] : counts) {
    if (count.before != count.after)
      rows.push_back({type, std::to_string(count.before), "->", std::to_string(count.after)});
  }
  return aligned(rows, "lrlr");
}

}  // namespace

void preprocess_command(const Job& job, Log& log) {
  const Preprocessed done = preprocess_job(job, log);
  const auto& [before, after] = done.census;
  std::string text = ports_text("Inputs", done.inputs) + ports_text("Outputs", done.outputs);
  text += fmt::format("Opset: {} -> {}\nNodes: {} -> {}\n{}", before.opset, after.opset, before.nodes, after.nodes,
                      operator_lines(done.census));
  text += fmt::format("Tensors with a whole shape: {} of {} -> {} of {}\n", before.tensors_with_shape, before.tensors,
                      after.tensors_with_shape, after.tensors);
  if (before.has_float16_weights && !after.has_float16_weights)
    text += "Weights: float16 -> float32, which integer kernels need\n";
  text += size_line(done.size_bytes);
  if (done.sqnr_db)
    text += fmt::format("Closeness to the source, on a random input: {}\n",
                        to_string(OutputCloseness{.sqnr_db = done.sqnr_db}));
  print_summary(done.job, text + wrote_line(done.job.output));
}

}  // namespace onnxquant
