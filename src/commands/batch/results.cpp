#include "commands/batch/results.h"

#include "base/formatting/tables.h"
#include "report/report_file.h"

namespace onnxquant {
namespace {

constexpr std::array all_statuses{Status::done, Status::up_to_date, Status::gate_missed, Status::failed,
                                  Status::pending};

std::string key_for(Status status) {
  std::string key(words_for(status));
  std::ranges::replace(key, ' ', '_');
  return key;
}

std::ptrdiff_t count_of(std::span<const ModelResult> results, Status status) {
  return std::ranges::count(results, status, &ModelResult::status);
}

std::optional<double> number_at(const Json& json, const std::string& path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) && json[pointer].is_number() ? std::optional(json[pointer].get<double>())
                                                             : std::nullopt;
}

std::string gain(const Json& report, const std::string& field) {
  const auto before = number_at(report, field + "/before");
  const auto after = number_at(report, field + "/after");
  return before && after ? fmt::format("{:.2f}x", *before / *after) : "";
}

std::string worst_sqnr(const Json& report) {
  std::optional<double> worst;
  for (const Json& output : report.contains("outputs") ? report["outputs"] : Json()) {
    auto sqnr_db = number_at(output, "/sqnr_db");
    if (const auto agreement = number_at(output, "/agreement")) sqnr_db = db_of(1 - *agreement);
    if (sqnr_db) worst = std::min(worst.value_or(*sqnr_db), *sqnr_db);
  }
  return worst ? fmt::format("{:.1f}", *worst) : "";
}

constexpr std::string_view made_up_note =
    "Checked on made-up inputs, which says little about real ones. Put a calib.npz beside the model.";

bool is_made_up(const ModelResult& result) {
  return result.report.is_object() && result.report.value("checked_on", Json()) == "synthetic";
}

// A round trip through JSON replaces invalid UTF-8, which XML forbids.
std::string xml_text(const std::string& text) { return html_text(Json::parse(to_text(text, -1)).get<std::string>()); }

std::string junit_verdict(const ModelResult& result) {
  if (result.status == Status::pending) return "<skipped/>";
  if (result.error.empty()) return is_made_up(result) ? fmt::format("<system-out>{}</system-out>", made_up_note) : "";
  return fmt::format(R"(<failure type="{0}" message="{1}">{1}</failure>)", key_for(result.status),
                     xml_text(result.error));
}

}  // namespace

std::string_view words_for(Status status) {
  constexpr std::array words{"done", "up to date", "gate missed", "failed", "pending"};
  return words.at(static_cast<std::size_t>(status));
}

std::string results_text(std::span<const ModelResult> results) {
  Rows rows{{"model", "status", "dB", "smaller", "faster", "seconds"}};
  for (const ModelResult& result : results) {
    rows.push_back({result.name, std::string(words_for(result.status)),
                    worst_sqnr(result.report) + (is_made_up(result) ? "*" : ""), gain(result.report, "/size_bytes"),
                    gain(result.report, "/latency_ms"),
                    result.seconds > 0 ? fmt::format("{:.1f}", result.seconds) : ""});
  }
  std::vector<std::string> counts;
  for (const Status status : all_statuses) {
    if (const auto count = count_of(results, status)) counts.push_back(fmt::format("{} {}", count, words_for(status)));
  }
  if (results.empty()) return "This shard has no model.\n";
  const std::string note = std::ranges::any_of(results, is_made_up) ? fmt::format("* {}\n", made_up_note) : "";
  return fmt::format("{}{}{}: {}\n", aligned(rows, "llrrrr", ""), note, counted(results.size(), "model"),
                     fmt::join(counts, ", "));
}

std::string results_json(std::span<const ModelResult> results) {
  Json json{{"version", version()}, {"counts", Json::object()}, {"models", Json::array()}};
  for (const Status status : all_statuses) json["counts"][key_for(status)] = count_of(results, status);
  for (const ModelResult& result : results) {
    json["models"].push_back({{"name", result.name},
                              {"model", result.model.string()},
                              {"output", result.output.string()},
                              {"status", key_for(result.status)},
                              {"error", result.error.empty() ? Json() : Json(result.error)},
                              {"seconds", result.seconds},
                              {"memory_bytes", result.memory_bytes},
                              {"report", result.report}});
  }
  return to_text(json, 2);
}

std::string results_junit(std::span<const ModelResult> results) {
  std::string cases;
  double seconds = 0;
  for (const ModelResult& result : results) {
    cases += fmt::format(R"(    <testcase classname="quantize" name="{}" time="{:.3f}">{}</testcase>{})",
                         xml_text(result.name), result.seconds, junit_verdict(result), '\n');
    seconds += result.seconds;
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="quantize" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     results.size(), count_of(results, Status::failed) + count_of(results, Status::gate_missed),
                     count_of(results, Status::pending), seconds, cases);
}

}  // namespace onnxquant
