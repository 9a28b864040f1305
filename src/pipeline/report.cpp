#include "pipeline/report.h"

#include "pipeline/option_table.h"
#include "support/json_file.h"

namespace onnxquant {
namespace {

Json options_json(const Job& job) {
  Json json = Json::object();
  for (const Option* option : main_options()) {
    if (option->field.get && option->name != "config") json[option->key()] = option->field.get(job);
  }
  return json;
}

}  // namespace

std::string_view version() { return ONNXQUANT_VERSION; }

std::string report_text(const Outcome& outcome) {
  const Result& result = outcome.result;
  Json json{{"version", version()},
            {"options", options_json(outcome.job)},
            {"model_written", !outcome.missed_gate},
            {"samples", result.samples},
            {"qdq_nodes", result.qdq_nodes},
            {"quantized_nodes", result.quantized_nodes},
            {"integer_nodes", to_json(result.integer_nodes)},
            {"size_bytes", {{"before", result.size_bytes.before}, {"after", result.size_bytes.after}}},
            {"latency_ms", {{"before", nullptr}, {"after", nullptr}}},
            {"outputs", Json::array()},
            {"float_nodes", Json::array()},
            {"integer_io", Json::array()},
            {"warnings", result.warnings}};
  for (const auto& [name, type, scale, zero_point] : result.integer_ports) {
    json["integer_io"].push_back({{"name", name}, {"type", type}, {"scale", scale}, {"zero_point", zero_point}});
  }
  if (result.latency_ms)
    json["latency_ms"] = {{"before", result.latency_ms->before}, {"after", result.latency_ms->after}};
  for (const OutputCloseness& output : result.outputs) {
    json["outputs"].push_back(
        {{"name", output.name}, {"sqnr_db", to_json(output.sqnr_db)}, {"agreement", to_json(output.agreement)}});
  }
  for (const FloatNode& node : result.float_nodes)
    json["float_nodes"].push_back({{"name", node.name}, {"reason", node.reason}});
  return to_text(json, 2);
}

}  // namespace onnxquant
