#include "report/report_file.h"

#include <onnx/common/version.h>

#include "quant/plan/plan_file.h"

namespace onnxquant {
namespace {

Json tuning_json(const TradeOff& trade_off) {
  const auto quality_json = [&](const Quality& quality) {
    return Json{{"sqnr_db", quality.sqnr_db},
                {"top1_drop", trade_off.threshold.max_drop ? Json(quality.drop) : Json()}};
  };
  Json json{{"trials", trade_off.measurements},
            {"resumed_trials", trade_off.resumed_measurements},
            {"ran_out_of_time", trade_off.ran_out_of_time},
            {"confirmed", quality_json(trade_off.confirmed)},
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

}  // namespace

std::string_view version() { return ONNXQUANT_VERSION; }

std::string all_versions() {
  return fmt::format("{} (ONNX {}, ONNX Runtime {})", version(), onnx::LAST_RELEASE_VERSION, runtime_version());
}

std::string report_text(const Outcome& outcome, const Json& options) {
  const Result& result = outcome.result;
  Json json{{"version", version()},
            {"options", options},
            {"model_written", !outcome.missed_gate},
            {"samples", result.samples},
            {"qdq_nodes", result.qdq_nodes},
            {"quantized_nodes", result.quantized_nodes},
            {"integer_nodes", to_json(result.integer_nodes)},
            {"size_bytes", {{"before", result.size_bytes.before}, {"after", result.size_bytes.after}}},
            {"latency_ms", {{"before", nullptr}, {"after", nullptr}}},
            {"outputs", Json::array()},
            {"float_nodes", float_nodes_json(result.float_nodes)},
            {"integer_io", Json::array()},
            {"algorithms", Json::array()},
            {"warnings", result.warnings}};
  for (const auto& [name, type, scale, zero_point] : result.integer_ports) {
    json["integer_io"].push_back({{"name", name}, {"type", type}, {"scale", scale}, {"zero_point", zero_point}});
  }
  for (const auto& [name, layers, kept, sqnr_db] : outcome.trials) {
    json["algorithms"].push_back(
        {{"name", name},
         {"layers", layers},
         {"kept", kept},
         {"sqnr_db", layers == 0 ? Json() : Json{{"before", sqnr_db.before}, {"after", sqnr_db.after}}}});
  }
  if (outcome.trade_off) json["tuning"] = tuning_json(*outcome.trade_off);
  if (result.latency_ms)
    json["latency_ms"] = {{"before", result.latency_ms->before}, {"after", result.latency_ms->after}};
  for (const OutputAccuracy& output : result.outputs) {
    json["outputs"].push_back(
        {{"name", output.name}, {"sqnr_db", to_json(output.sqnr_db)}, {"agreement", to_json(output.agreement)}});
  }
  return to_text(json, 2);
}

}  // namespace onnxquant
