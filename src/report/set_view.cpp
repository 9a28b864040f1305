#include "report/set_view.h"

#include "base/formatting/encoding.h"
#include "base/formatting/tables.h"
#include "report/advice.h"
#include "report/summary.h"
#include "report/task_metric_view.h"

namespace onnxquant {
namespace {

// With less, the KL divergence of the final output is above 0.1.
constexpr double poor_final_db = 13;

double worst_output_db(const Outcome& outcome) {
  double worst = sqnr_limit_db;
  for (const Outcome& graph : outcome.graphs) {
    for (const OutputCheck& output : graph.checks) worst = std::min(worst, graph.final_db().value_or(output.sqnr_db));
  }
  return worst;
}

std::string indented_lines(const std::string& text) {
  std::string result;
  for (const std::string_view line : lines_of(text)) result += line.empty() ? "" : fmt::format("  {}\n", line);
  return result;
}

std::string graph_lines(const Outcome& graph, std::string_view earlier_reason, bool verbose) {
  std::string body =
      graph.is_judged_with_others && !verbose ? part_summary(graph) : main_job_summary(graph, graph.options, verbose);
  if (!graph.reason.empty())
    body.insert(body.find('\n') + 1,
                fmt::format("Why: {}\n", graph.reason == earlier_reason ? "as above" : graph.reason));
  return fmt::format("{}:\n{}", one_line(graph.name), indented_lines(body));
}

// Returns a heading, the float model's figure, and the variant's.
std::array<std::string, 3> metric_cells(const Outcome& variant) {
  if (const auto& metric = variant.task_metric)
    return {std::string(metric->row->title), fmt::format("{:.1f}%", metric->value.before),
            fmt::format("{:.1f}%", metric->value.after)};
  if (const auto& check = variant.language_model)
    return {"KL divergence", "0", fmt::format("{:.4f}", check->scores.kl())};
  return {"SQNR", "", variant.checks.empty() ? "" : fmt::format("{:.1f} dB", worst_output_db(variant))};
}

std::string variant_table(const Outcome& outcome) {
  const Outcome& first = outcome.variants.front();
  const auto [heading, of_float, of_first] = metric_cells(first);
  Rows rows{{"variant", "size", heading, first.language_model ? "decoding speed" : "speed"},
            {"float", byte_size(first.result.size_bytes.before), of_float, first.checks.empty() ? "" : "1.00x"}};
  for (const Outcome& variant : outcome.variants) {
    std::optional<BeforeAfter<double>> time = variant.result.latency_ms;
    if (const auto& check = variant.language_model; check && check->decode_ms.before)
      time = {*check->decode_ms.before, *check->decode_ms.after};
    rows.push_back({variant.name, byte_size(variant.result.size_bytes.after), metric_cells(variant)[2],
                    time ? fmt::format("{:.2f}x", time->before / time->after) : ""});
  }
  return fmt::format(
      "Variants{}:\n{}",
      first.checks.empty() ? "" : fmt::format(", on {} and this CPU", counted(first.checked_samples, first.checked_on)),
      aligned(rows, "lrrr"));
}

}  // namespace

void sum_up_graphs(Outcome& outcome) {
  Result& total = outcome.result;
  const Outcome& first = outcome.graphs.front();
  static_cast<SampleUsage&>(outcome) = first;
  outcome.provider = first.provider;
  outcome.accepts = first.accepts;
  for (const Outcome& graph : outcome.graphs) {
    const Result& part = graph.result;
    if (!graph.is_judged_with_others || &graph == &first) total.samples = std::max(total.samples, part.samples);
    total.qdq_nodes += part.qdq_nodes;
    total.quantized_nodes += part.quantized_nodes;
    if (part.integer_nodes) total.integer_nodes = total.integer_nodes.value_or(0) + *part.integer_nodes;
    total.size_bytes = {total.size_bytes.before + part.size_bytes.before,
                        total.size_bytes.after + part.size_bytes.after};
    for (const auto& [name, reason] : part.float_nodes)
      total.float_nodes.push_back({fmt::format("{}: {}", graph.name, name), reason});
    for (OutputCheck output : graph.checks) {
      output.accuracy.name = fmt::format("{}: {}", graph.name, output.accuracy.name);
      total.outputs.push_back(outcome.checks.emplace_back(std::move(output)).accuracy);
    }
    if (graph.missed_gate && !outcome.missed_gate)
      outcome.missed_gate = fmt::format("{}: {}", graph.name, *graph.missed_gate);
  }
  if (outcome.graphs.size() > 1) return;
  outcome.task_metric = first.task_metric;
  outcome.language_model = first.language_model;
  total.latency_ms = first.result.latency_ms;
}

Outcome sum_up_variants(std::vector<Outcome> variants) {
  Outcome outcome;
  for (const Outcome& variant : variants) {
    outcome.graphs.insert(outcome.graphs.end(), variant.graphs.begin(), variant.graphs.end());
    if (!outcome.missed_gate) outcome.missed_gate = variant.missed_gate;
  }
  sum_up_graphs(outcome);
  outcome.result.size_bytes.before = variants.front().result.size_bytes.before;
  outcome.variants = std::move(variants);
  return outcome;
}

void assess_set(Outcome& outcome, const Options& options, const Gates& gates, Log& log) {
  const bool has_command = outcome.task_metric && outcome.task_metric->row->is_command();
  if (outcome.missed_gate || !(outcome.graphs.front().is_judged_with_others || has_command)) return;
  // Each graph has been held against the other gates.
  outcome.missed_gate = missed_gate(outcome, options, {.max_drop = gates.max_drop});
  if (outcome.missed_gate && !outcome.name.empty())
    outcome.missed_gate = fmt::format("{}: {}", outcome.name, *outcome.missed_gate);
  if (outcome.missed_gate || !outcome.graphs.front().is_judged_with_others) return;
  advise_on_task_metric(outcome, options, log);
  if (const double worst = worst_output_db(outcome); !outcome.task_metric && worst < poor_final_db) {
    log.warn("The final output{} has an SQNR of only {:.1f} dB. Pass real samples with --data, or try -p w8a32.",
             outcome.name.empty() ? "" : " of " + outcome.name, worst);
  }
  if (const auto& time = outcome.result.latency_ms; time && is_slower(*time) && outcome.name.empty()) {
    std::string_view advice = "With no format named, each graph gets its fastest one.";
    if (!outcome.graphs.front().reason.empty()) {
      advice = outcome.graphs.front().options.activation_type
                   ? "The model may be too small to gain from integers."
                   : "The encoder has float activations; its line 'Why' in the summary gives the reason.";
    }
    log.warn("The result is slower than the float model on this machine. {}", advice);
  }
}

std::string set_summary(const Outcome& outcome, bool verbose) {
  const Result& result = outcome.result;
  std::string text;
  for (std::string_view reason; const Outcome& graph : outcome.graphs) {
    if (outcome.variants.empty() || verbose) text += graph_lines(graph, std::exchange(reason, graph.reason), verbose);
  }
  text += fmt::format("Samples: {}\nQDQ nodes inserted: {}\n", result.samples, result.qdq_nodes);
  if (!outcome.variants.empty()) return text + variant_table(outcome);
  if (outcome.graphs.front().is_judged_with_others && !verbose) text += data_lines(outcome.data) + inputs_line(outcome);
  text += size_line(result.size_bytes);
  if (const auto& time = result.latency_ms) {
    text += fmt::format("Time for a whole answer, on {}: {:.0f} ms -> {:.0f} ms ({})\n",
                        counted(*outcome.graphs.front().options.timing_threads, "thread"), time->before, time->after,
                        ratio_text(time->before, time->after, "faster", "slower"));
  }
  return text + task_metric_line(outcome);
}

}  // namespace onnxquant
