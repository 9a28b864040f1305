#include "quantize_command.h"

#include <cstdio>

#include "analysis/closeness.h"
#include "pipeline/option_values.h"
#include "pipeline/run_job.h"
#include "support/system.h"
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

std::string ratio(double before, double after, std::string_view less, std::string_view more) {
  return after <= before ? fmt::format("{:.2f}x {}", before / after, less)
                         : fmt::format("{:.2f}x {}", after / before, more);
}

std::string_view noun_for(CheckedOn samples) {
  switch (samples) {
    case CheckedOn::unseen_samples:
      return "unseen sample";
    case CheckedOn::calibration_samples:
      return "calibration sample";
    case CheckedOn::random_inputs:
      return "random input";
    case CheckedOn::built_in_samples:
      return "built-in sample";
    case CheckedOn::given_samples:
      break;
  }
  return "sample";
}

std::string closeness_of(const OutputCloseness& output) {
  if (!output.sqnr_db) return fmt::format("{:.1f}% equal", 100 * output.agreement.value_or(0));
  return *output.sqnr_db >= sqnr_limit_db ? "identical" : fmt::format("{:.1f} dB", *output.sqnr_db);
}

std::string closeness_lines(const Outcome& outcome) {
  // A language model returns its whole cache. The report has every output.
  const std::size_t most_lines = outcome.job.verbose > 0 ? outcome.result.outputs.size() : 8;
  std::vector<OutputCloseness> outputs = outcome.result.outputs;
  if (outputs.size() > most_lines) std::ranges::stable_sort(outputs, {}, &OutputCloseness::sqnr_db);
  std::string text = fmt::format("Closeness to the float model, on {}:\n",
                                 counted(outcome.checked_samples, noun_for(outcome.checked_on)));
  for (const OutputCloseness& output : std::span(outputs).first(std::min(outputs.size(), most_lines))) {
    text += fmt::format("  {}: {}\n", output.name, closeness_of(output));
  }
  if (outputs.size() > most_lines)
    text += fmt::format("  and {} more, none of them further off\n", outputs.size() - most_lines);
  return text;
}

std::string summary(const Outcome& outcome) {
  const Job& job = outcome.job;
  const Result& result = outcome.result;
  const auto [size_before, size_after] = result.size_bytes;
  std::string text = format_lines(job);
  text += fmt::format("Samples: {}\nQDQ nodes inserted: {}\n", result.samples, result.qdq_nodes);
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
  text += fmt::format("Size: {} -> {} ({})\n", byte_size(size_before), byte_size(size_after),
                      ratio(static_cast<double>(size_before), static_cast<double>(size_after), "smaller", "larger"));
  if (const auto& time = result.latency_ms) {
    text += fmt::format("Time on {}: {:.3f} ms -> {:.3f} ms ({})\n", counted(*job.timing_threads, "thread"),
                        time->before, time->after, ratio(time->before, time->after, "faster", "slower"));
  }
  if (job.verify) text += closeness_lines(outcome);
  if (!outcome.missed_gate && !is_standard_stream(job.output)) text += fmt::format("Wrote {}\n", job.output.string());
  return printable(text);
}

}  // namespace

void quantize_command(const Job& job, Log& log) {
  const Outcome outcome = run_job(job, nullptr, log);
  if (!job.quiet) {
    // The model is written, so a reader that has gone away is no failure.
    std::FILE* stream = is_standard_output(outcome.job.output) || is_standard_output(job.report) ? stderr : stdout;
    std::ignore = std::fputs(summary(outcome).c_str(), stream);
    std::ignore = std::fflush(stream);
  }
  if (outcome.missed_gate) throw Error(Error::Kind::gate_missed, *outcome.missed_gate);
}

}  // namespace onnxquant
