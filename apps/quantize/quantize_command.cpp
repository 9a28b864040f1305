

#include "analysis/closeness.h"
#include "commands.h"
#include "pipeline/option_values.h"
#include "pipeline/run_job.h"
#include "summary.h"
#include "support/escaping.h"
#include "support/tables.h"
#include "support/text.h"

namespace onnxquant {
namespace {

std::string format_of(const Job& job) {
  if (job.precision == Precision::fp16) return job.fp16_form == Fp16Form::storage ? "float16 constants" : "float16";
  std::string scales = *job.per_channel ? "per channel" : "per tensor";
  if (job.block_size) scales = fmt::format("in blocks of {}", *job.block_size);
  std::string_view activations = job.activation_type ? name_of(*job.activation_type) : "float32";
  if (job.precision == Precision::fp8) activations = "float8";
  if (job.precision == Precision::w4a16) activations = "float16";
  if (job.precision == Precision::dynamic) activations = "dynamic uint8";
  return fmt::format("{}{} weights {}, {} activations", job.weight_type ? name_of(*job.weight_type) : "float8",
                     job.reduce_range == true ? " (one bit less)" : "", scales, activations);
}

std::string format_lines(const Job& job) {
  if (!job.plan.empty()) return fmt::format("Plan: {}\n", job.plan.string());
  return fmt::format("Format: {}{}\nMethod: {}{}\n", format_of(job),
                     job.target ? fmt::format(", for {}", name_of(*job.target)) : "", name_of(*job.method),
                     job.percentile ? fmt::format(" {}", *job.percentile) : "");
}

std::string closeness_lines(const Outcome& outcome) {
  // A language model returns its whole cache. The report has every output.
  const std::size_t most_lines = outcome.job.verbose > 0 ? outcome.result.outputs.size() : 8;
  std::vector<OutputCloseness> outputs = outcome.result.outputs;
  if (outputs.size() > most_lines) std::ranges::stable_sort(outputs, {}, &OutputCloseness::sqnr_db);
  std::string text =
      fmt::format("Closeness to the float model, on {}:\n", counted(outcome.checked_samples, outcome.checked_on));
  for (const OutputCloseness& output : std::span(outputs).first(std::min(outputs.size(), most_lines))) {
    text += fmt::format("  {}: {}\n", one_line(output.name), to_string(output));
  }
  if (outputs.size() > most_lines)
    text += fmt::format("  and {} more, none of them further off\n", outputs.size() - most_lines);
  return text;
}

std::string trial_lines(std::span<const MethodTrial> trials) {
  Rows rows;
  for (const auto& [name, layers, kept, sqnr_db] : trials) {
    std::string words = name;
    std::ranges::replace(words, '_', ' ');
    rows.push_back({words, layers == 0 ? "found nothing to change"
                                       : fmt::format("{:+.1f} dB{}", sqnr_db.after - sqnr_db.before,
                                                     kept ? "" : ", so it was dropped")});
  }
  return rows.empty() ? "" : "Accuracy methods, each after those above it:\n" + aligned(rows, "ll");
}

std::string summary(const Outcome& outcome) {
  const Job& job = outcome.job;
  const Result& result = outcome.result;

  std::string text = format_lines(job);
  text += fmt::format("Samples: {}\nQDQ nodes inserted: {}\n", result.samples, result.qdq_nodes);
  text += trial_lines(outcome.trials);
  if (outcome.trade_off) text += trade_off_text(*outcome.trade_off);
  text += fmt::format("Weighted nodes quantized: {}\n", result.quantized_nodes);
  if (result.integer_nodes)
    text += fmt::format("Weighted nodes that ONNX Runtime runs in integers: {}\n", *result.integer_nodes);
  if (!result.float_nodes.empty()) {
    text +=
        fmt::format("Nodes left in float: {}{}\n", result.float_nodes.size(), job.verbose > 0 ? "" : " (-v says why)");
  }
  for (const auto& [name, type, scale, zero_point] : result.integer_ports) {
    text += fmt::format("Integer port {}: {}, scale {}, zero point {}\n", name, type, scale, zero_point);
  }
  text += size_line(result.size_bytes);
  if (const auto& time = result.latency_ms) {
    text += fmt::format("Time on {}: {:.3f} ms -> {:.3f} ms ({})\n", counted(*job.timing_threads, "thread"),
                        time->before, time->after, ratio(time->before, time->after, "faster", "slower"));
  }
  if (job.verify) text += closeness_lines(outcome);
  return text + wrote_line(job.png) + (outcome.missed_gate ? "" : wrote_line(job.output));
}

}  // namespace

void quantize_command(const Job& job, Log& log) {
  const Outcome outcome = run_job(job, nullptr, log);
  print_summary(outcome.job, summary(outcome));
  if (outcome.missed_gate) throw Error(Error::Kind::gate_missed, *outcome.missed_gate);
}

}  // namespace onnxquant
