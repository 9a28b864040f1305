#include "report/report_file.h"

#include <onnx/common/version.h>

#include "quant/plan/plan_file.h"
#include "report/language_model_view.h"
#include "report/task_metric_view.h"

namespace onnxquant {
namespace {

Json tuning_json(const TradeOff& trade_off) {
  const auto quality_json = [&](const Quality& quality) {
    return Json{{"sqnr_db", quality.sqnr_db},
                {"kl", trade_off.goes_by_kl ? Json(kl_of(quality.sqnr_db)) : Json()},
                {"top1_drop", trade_off.threshold.max_drop ? Json(quality.drop) : Json()}};
  };
  Json json{{"trials", trade_off.measurements},
            {"resumed_trials", trade_off.resumed_measurements},
            {"ran_out_of_time", trade_off.ran_out_of_time},
            {"confirmed", quality_json(trade_off.confirmed)},
            {"enough_samples", trade_off.is_confirmed()},
            {"candidates", Json::array()}};
  for (const TradeOff::Point& point : trade_off.candidates) {
    json["candidates"]
        .emplace_back(Json{{"role", point.role()},
                           {"assignment", point.assignment},
                           {"latency_ms", point.milliseconds},
                           {"size_bytes", point.size_bytes}})
        .update(quality_json(point.quality));
  }
  return json;
}

Json before_and_after(const BeforeAfter<double>& figures) {
  return {{"before", figures.before}, {"after", figures.after}};
}

Json rescue_json(const RescueReport& rescue) {
  Json json{
      {"sqnr_db", before_and_after(rescue.sqnr_db)}, {"steps", Json::array()}, {"kept_options", rescue.obstacles}};
  for (const auto& [name, sqnr_db, nodes] : rescue.steps)
    json["steps"].push_back({{"name", name}, {"sqnr_db", before_and_after(sqnr_db)}, {"nodes", nodes}});
  return json;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json input_seen_json(const InputSeen& input) {
  const Provenance& provenance = input.provenance;
  return {{"name", input.name},
          {"preprocessing", text_or_null(provenance.preprocessing)},
          {"source", provenance.is_guessed ? Json("guessed") : text_or_null(provenance.source)},
          {"least", input.least},
          {"greatest", input.greatest}};
}

Json output_json(const OutputCheck& output) {
  const auto& [name, sqnr_db, agreement] = output.accuracy;
  Json json{{"name", name},
            {"sqnr_db", to_json(sqnr_db)},
            {"agreement", to_json(agreement)},
            {"measured_db", to_json(output.measured_db ? output.measured_db : sqnr_db)},
            {"measured_on", text_or_null(output.measured_on)},
            {"spread_db", nullptr},
            {"worst_sample", nullptr}};
  if (const auto& spread = output.spread) {
    json["spread_db"] = {{"lowest", spread->lowest_db}, {"median", spread->median_db}, {"highest", spread->highest_db}};
    json["worst_sample"] = spread->worst_sample;
  }
  return json;
}

Json checked_on_json(const Outcome& outcome) {
  if (outcome.checked_samples == 0) return nullptr;
  if (outcome.checked_on == CheckedOn::guessed_images) return "guessed";
  if (is_synthetic(outcome.checked_on)) return "synthetic";
  if (outcome.checked_on == CheckedOn::calibration_samples) return "calibration";
  return outcome.checked_on == CheckedOn::eval_data ? "eval_data" : "held_out";
}

Json report_json(const Outcome& outcome, const Json& options) {
  const Result& result = outcome.result;
  Json json{{"version", version()},
            {"options", options},
            {"reason", text_or_null(outcome.reason)},
            {"model_written", !outcome.missed_gate},
            {"data", Json::array()},
            {"inputs_seen", Json::array()},
            {"samples", result.samples},
            {"qdq_nodes", result.qdq_nodes},
            {"quantized_nodes", result.quantized_nodes},
            {"integer_nodes", to_json(result.integer_nodes)},
            {"size_bytes", {{"before", result.size_bytes.before}, {"after", result.size_bytes.after}}},
            {"latency_ms", {{"before", nullptr}, {"after", nullptr}}},
            {"runtime",
             {{"version", runtime_version()},
              {"provider", name_of(outcome.provider)},
              {"fallback_nodes", outcome.fallback_nodes}}},
            {"known_faults", outcome.known_faults},
            {"checked_on", checked_on_json(outcome)},
            {"checked_samples", outcome.checked_samples},
            {"outputs", Json::array()},
            {"language_model", outcome.language_model ? language_model_json(*outcome.language_model) : Json()},
            {"task_metric", task_metric_json(outcome.task_metric)},
            {"final_output_db", to_json(outcome.final_db())},
            {"graphs", Json::array()},
            {"variants", Json::array()},
            {"matrices", matrices_json(outcome.matrices)},
            {"integer_compute", to_json(outcome.integer_compute)},
            {"int8_caches", outcome.int8_caches},
            {"rescue", outcome.rescue ? rescue_json(*outcome.rescue) : Json()},
            {"mended_for", text_or_null(outcome.mended_for)},
            {"faster_in_float", outcome.faster_in_float},
            {"float_nodes", float_nodes_json(result.float_nodes)},
            {"integer_io", Json::array()},
            {"algorithms", Json::array()},
            {"warnings", result.warnings}};
  for (const auto& [name, type, scale, zero_point] : result.integer_ports) {
    json["integer_io"].push_back({{"name", name}, {"type", type}, {"scale", scale}, {"zero_point", zero_point}});
  }
  for (const auto& [name, layers, kept, sqnr_db] : outcome.trials) {
    json["algorithms"].push_back({{"name", name},
                                  {"layers", layers},
                                  {"kept", kept},
                                  {"sqnr_db", layers == 0 ? Json() : before_and_after(sqnr_db)}});
  }
  for (const auto& [flag, tally, samples] : outcome.data) {
    json["data"].push_back({{"flag", flag},
                            {"unit", tally.unit},
                            {"found", tally.found},
                            {"parquet_files", tally.tables},
                            {"passed_over", tally.passed_over},
                            {"samples_used", samples}});
  }
  if (outcome.trade_off) json["tuning"] = tuning_json(*outcome.trade_off);
  if (result.latency_ms) json["latency_ms"] = before_and_after(*result.latency_ms);
  if (outcome.cleaned_up_ms) json["latency_ms"]["cleaned_up"] = *outcome.cleaned_up_ms;
  std::ranges::transform(outcome.inputs_seen, std::back_inserter(json["inputs_seen"]), input_seen_json);
  std::ranges::transform(outcome.checks, std::back_inserter(json["outputs"]), output_json);
  for (const Outcome& graph : outcome.graphs) {
    Json& own = json["graphs"].emplace_back(Json{{"name", graph.name}});
    own.update(report_json(graph, Json::parse(graph.options_text)));
    own["model_written"] = !outcome.missed_gate;
  }
  for (const Outcome& variant : outcome.variants) {
    const Json all = report_json(variant, {});
    Json& own = json["variants"].emplace_back(Json{{"name", variant.name}});
    for (const Outcome& graph : variant.graphs) own["files"].push_back(graph.name);
    for (const char* key : {"size_bytes", "latency_ms", "task_metric", "language_model", "outputs"})
      own[key] = all.at(key);
  }
  return json;
}

}  // namespace

std::string_view version() { return ONNXQUANT_VERSION; }

std::string all_versions() {
  return fmt::format("{} (ONNX {}, ONNX Runtime {})", version(), onnx::LAST_RELEASE_VERSION, runtime_version());
}

std::string report_text(const Outcome& outcome, const Json& options) {
  return to_text(report_json(outcome, options), 2);
}

}  // namespace onnxquant
