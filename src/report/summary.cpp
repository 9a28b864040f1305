#include "report/summary.h"

#include <ranges>

#include "base/formatting/encoding.h"
#include "base/formatting/tables.h"
#include "report/language_model_view.h"
#include "report/set_view.h"
#include "report/task_metric_view.h"
#include "report/trade_off_view.h"

namespace onnxquant {
namespace {

std::string format_of(const Options& options) {
  if (options.precision == Precision::fp16)
    return options.fp16_form == Fp16Form::storage ? "float16 constants" : "float16";
  std::string scales = *options.per_channel ? "per channel" : "per tensor";
  if (options.block_size) scales = fmt::format("in blocks of {}", *options.block_size);
  std::string_view activations = options.activation_type ? name_of(*options.activation_type) : "float32";
  if (options.precision == Precision::w8a32 || options.precision == Precision::int4) activations = "float";
  if (options.max_size)
    return fmt::format("weights of mixed widths, within {} MiB, float activations", *options.max_size);
  if (options.precision == Precision::fp8) activations = "float8";
  if (options.precision == Precision::w4a16) activations = "float16";
  if (options.precision == Precision::dynamic) activations = "dynamic uint8";
  std::string_view range;
  if (options.reduce_range == true) range = options.target ? " (reduced range)" : " (one bit less)";
  return fmt::format("{}{} weights {}, {} activations", options.weight_type ? name_of(*options.weight_type) : "float8",
                     range, scales, activations);
}

std::string format_lines(const Outcome& outcome, const Options& options) {
  if (!options.plan.empty()) return fmt::format("Plan: {}\n", options.plan.string());
  std::string method =
      fmt::format("{}{}", name_of(*options.method), options.percentile ? fmt::format(" {}", *options.percentile) : "");
  if (!outcome.matrices.empty())
    method = fmt::format(
        "{}, with searched ranges",
        options.rounding == Rounding::gptq && (outcome.calibration_samples > 0 || outcome.is_judged_with_others)
            ? "gptq"
            : "nearest");
  return fmt::format("Format: {}{}{}\nMethod: {}\n", format_of(options),
                     options.weight_form == WeightForm::nbits ? ", as MatMulNBits" : "",
                     options.target ? fmt::format(", for {}", name_of(*options.target)) : "", method);
}

std::string spread_text(const OutputCheck& output) {
  if (!output.measured_on.empty()) return ' ' + output.measured_on;
  if (output.measured_db)
    return fmt::format(" expected ({:.1f} on these few, which are easy ones)", *output.measured_db);
  const auto& spread = output.spread;
  if (!spread || !output.accuracy.sqnr_db || spread->lowest_db >= spread->highest_db) return "";
  return fmt::format(" (samples from {:.1f} to {:.1f})", spread->lowest_db, spread->highest_db);
}

std::string accuracy_lines(const Outcome& outcome, bool verbose) {
  if (outcome.has_random_ranges)
    return "Accuracy: unknown, since the ranges come from random inputs. Pass real samples with --data.\n";
  // The list is cut short, since a language model outputs its whole KV cache. The report has every output.
  const std::size_t most_lines = verbose ? outcome.checks.size() : 8;
  std::vector<OutputCheck> outputs = outcome.checks;
  if (outputs.size() > most_lines) std::ranges::stable_sort(outputs, {}, &OutputCheck::sqnr_db);
  std::string text = fmt::format(
      "SQNR against the float model, on {}{}:\n", counted(outcome.checked_samples, outcome.checked_on),
      is_synthetic(outcome.checked_on) && outcome.checked_on != CheckedOn::guessed_images ? " (synthetic)" : "");
  for (const OutputCheck& output : std::span(outputs).first(std::min(outputs.size(), most_lines)))
    text +=
        fmt::format("  {}: {}{}\n", one_line(output.accuracy.name), to_string(output.accuracy), spread_text(output));
  if (outputs.size() > most_lines)
    text += fmt::format("  and {} more, none of them less accurate\n", outputs.size() - most_lines);

  const auto worst = std::ranges::min_element(outputs, {}, &OutputCheck::sqnr_db);
  if (worst == outputs.end() || !worst->spread || worst->sqnr_db >= sqnr_limit_db) return text;
  if (outcome.checked_samples > 1 && !is_synthetic(outcome.checked_on))
    text += fmt::format("Worst sample: {}\n", one_line(worst->spread->worst_sample));
  if (outcome.checked_samples < enough_check_samples)
    text += "So few samples prove little: other inputs may be several dB worse. Pass 32 or more with --data.\n";
  return text;
}

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string decibel_text(double sqnr_db) { return to_string(OutputAccuracy{.sqnr_db = sqnr_db}); }

std::string final_output_line(const Outcome& outcome) {
  return outcome.final_db() ? fmt::format("SQNR of the tokens' probabilities: {}\n", decibel_text(*outcome.final_db()))
                            : "";
}

std::string rescue_lines(const Outcome& outcome) {
  std::string cause =
      outcome.mended_for.empty() ? "" : fmt::format("Made more accurate, since {}\n", outcome.mended_for);
  if (!outcome.rescue) return cause;
  const RescueReport& rescue = *outcome.rescue;
  if (rescue.ran_out_of_time) cause += "Rescue was cut short by --time-limit\n";
  if (rescue.steps.empty() && rescue.ran_out_of_time) return cause;
  if (rescue.steps.empty()) return cause + "Rescue: no change that is allowed helped\n";
  const auto figure = [&](double sqnr_db) {
    return outcome.language_model ? fmt::format("KL {:.4f}", kl_of(sqnr_db)) : decibel_text(sqnr_db);
  };
  Rows rows;
  for (const auto& [name, sqnr_db, nodes] : rescue.steps)
    rows.push_back({in_words(name), figure(sqnr_db.after), nodes.empty() ? "" : "at " + quoted_list(nodes, 3)});
  return cause + fmt::format("Rescue: {} -> {}, by these changes to the format:\n{}", figure(rescue.sqnr_db.before),
                             figure(rescue.sqnr_db.after), aligned(rows, "lrl"));
}

std::string known_fault_lines(const Outcome& outcome) {
  std::string text;
  for (const std::string& fault : outcome.known_faults)
    text += fmt::format("Not for every runtime: {}\n", one_line(fault));
  return text;
}

std::string widths_line(const Outcome& outcome) {
  std::vector<std::string> parts;
  parts.reserve(outcome.weights_by_bits.size());
  for (const auto& [bits, count] : outcome.weights_by_bits)
    parts.push_back(fmt::format("{} with {} bits", count, bits));
  return parts.empty() ? "" : fmt::format("Weights: {}\n", fmt::join(parts, ", "));
}

std::string trial_lines(std::span<const MethodTrial> trials) {
  Rows rows;
  for (const auto& [name, layers, kept, sqnr_db] : trials) {
    rows.push_back({in_words(name), layers == 0 ? "found nothing to change"
                                                : fmt::format("{:+.1f} dB{}", sqnr_db.after - sqnr_db.before,
                                                              kept ? "" : ", so it was dropped")});
  }
  return rows.empty() ? "" : "Accuracy methods, each after those above it:\n" + aligned(rows, "ll");
}

}  // namespace

std::string main_job_summary(const Outcome& outcome, const Options& options, bool verbose) {
  if (!outcome.graphs.empty()) return set_summary(outcome, verbose);
  const Result& result = outcome.result;

  std::string text = format_lines(outcome, options);
  if (!outcome.reason.empty() && outcome.name.empty())
    text.insert(text.find('\n') + 1, fmt::format("Why: {}\n", outcome.reason));
  text += fmt::format("Samples: {}\nQDQ nodes inserted: {}\n", result.samples, result.qdq_nodes);
  text += data_lines(outcome.data) + inputs_line(outcome) + matrix_lines(outcome.matrices) + widths_line(outcome) +
          trial_lines(outcome.trials);
  text += rescue_lines(outcome);
  if (outcome.trade_off) text += trade_off_text(*outcome.trade_off);
  text += fmt::format("Weighted nodes quantized: {}\n", result.quantized_nodes);
  if (result.integer_nodes)
    text += fmt::format("Weighted nodes that ONNX Runtime runs in integers: {}\n", *result.integer_nodes);
  if (outcome.provider != Provider::cpu) {
    text += fmt::format("Checked on {}, which left {} to the CPU\n", name_of(outcome.provider),
                        counted(outcome.fallback_nodes.size(), "node"));
  }
  if (outcome.faster_in_float > 0)
    text += fmt::format("Weighted nodes that compute in float, since that is faster: {}\n", outcome.faster_in_float);
  if (!result.float_nodes.empty()) {
    text += fmt::format("Nodes left in float: {}{}\n", result.float_nodes.size(), verbose ? "" : " (-v says why)");
  }
  for (const auto& [name, type, scale, zero_point] : result.integer_ports) {
    text += fmt::format("Integer input or output {}: {}, scale {}, zero point {}\n", name, type, scale, zero_point);
  }
  if (outcome.int8_caches > 0) text += fmt::format("Attention layers with an int8 cache: {}\n", outcome.int8_caches);
  text += known_fault_lines(outcome) + size_line(result.size_bytes);
  if (outcome.language_model)
    return text + language_model_lines(outcome, options) + task_metric_line(outcome) +
           (options.min_sqnr ? accuracy_lines(outcome, verbose) : "");
  if (const auto& time = result.latency_ms) {
    text += fmt::format("Time on {}: {:.3f} ms -> {:.3f} ms ({})\n", counted(*options.timing_threads, "thread"),
                        time->before, time->after, ratio_text(time->before, time->after, "faster", "slower"));
    if (const auto cleaned = outcome.cleaned_up_ms; cleaned && is_slower({*cleaned, time->before})) {
      text += fmt::format("Cleaning up the graph alone gives {:.3f} ms, so quantization itself makes it {}\n", *cleaned,
                          ratio_text(*cleaned, time->after, "faster", "slower"));
    }
  }
  if (options.verify)
    text +=
        outcome.checked_samples > 0 ? accuracy_lines(outcome, verbose) + final_output_line(outcome) : "Not checked\n";
  return text + task_metric_line(outcome);
}

std::string data_lines(std::span<const DataUse> data) {
  std::string text;
  for (const auto& [flag, tally, samples] : data) {
    text += fmt::format("Found in {}: {}{}; {} passed over, {} used\n", flag, counted(tally.found, tally.unit),
                        tally.tables > 1 ? " in " + counted(tally.tables, "file") : "", tally.passed_over,
                        counted(samples, "sample"));
  }
  return text;
}

std::string inputs_line(const Outcome& outcome) {
  constexpr std::size_t most_inputs = 4;
  std::vector<std::string> parts;
  for (const auto& [name, least, greatest, provenance] : outcome.inputs_seen | std::views::take(most_inputs)) {
    std::string& text = parts.emplace_back(fmt::format("{} {}", one_line(name), to_string(least)));
    if (least != greatest) text += " to " + to_string(greatest);
    if (!provenance.input.empty())
      text += fmt::format(" as {}, {}", provenance.preprocessing,
                          provenance.is_guessed ? "which is a guess" : "by " + provenance.source);
  }
  if (outcome.inputs_seen.size() > most_inputs)
    parts.push_back(fmt::format("and {} more", outcome.inputs_seen.size() - most_inputs));
  return parts.empty() ? "" : fmt::format("Inputs seen: {}\n", fmt::join(parts, "; "));
}

std::string part_summary(const Outcome& outcome) {
  const std::size_t in_float = outcome.result.float_nodes.size();
  return format_lines(outcome, outcome.options) +
         (outcome.options.max_size ? matrix_lines(outcome.matrices) + widths_line(outcome) : "") +
         trial_lines(outcome.trials) + rescue_lines(outcome) +
         (outcome.trade_off ? trade_off_text(*outcome.trade_off) : "") +
         (in_float > 0 ? fmt::format("Nodes left in float: {} (-v says why)\n", in_float) : "") +
         known_fault_lines(outcome) + size_line(outcome.result.size_bytes) + final_output_line(outcome);
}

std::string ratio_text(double before, double after, std::string_view less, std::string_view more) {
  return after <= before ? fmt::format("{:.2f}x {}", before / after, less)
                         : fmt::format("{:.2f}x {}", after / before, more);
}

std::string size_line(const BeforeAfter<std::uint64_t>& bytes) {
  return fmt::format(
      "Size: {} -> {} ({})\n", byte_size(bytes.before), byte_size(bytes.after),
      ratio_text(static_cast<double>(bytes.before), static_cast<double>(bytes.after), "smaller", "larger"));
}

std::string wrote_line(const std::filesystem::path& path) {
  return path.empty() || is_standard_stream(path) ? "" : fmt::format("Wrote {}\n", path.string());
}

}  // namespace onnxquant
