#include "data/sources/recorded_models.h"

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"
#include "data/hub/hub_cache.h"
#include "model/graph/fingerprint.h"

namespace onnxquant {
namespace {

StoredHeader recording_header() { return {.format = "onnxquant-recording", .version = 1, .model = "any"}; }

}  // namespace

bool is_recording(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path index = path / recording_index_name;
  return !path.empty() && std::filesystem::is_regular_file(index, ignored) &&
         read_file(index).text().find(recording_header().format) != std::string_view::npos;
}

std::vector<RecordedModel> read_recording(const std::filesystem::path& folder) {
  const std::filesystem::path index = folder / recording_index_name;
  const Json json = read_stored(index, recording_header());
  std::vector<RecordedModel> models;
  try {
    for (const Json& entry : json.at("models")) {
      const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
      const RecordedModel& model = models.emplace_back(RecordedModel{
          text("name"), text("path"), text("fingerprint"), text("samples"), entry.at("runs"), entry.at("kept_runs")});
      const bool is_namesake = std::ranges::count(models, model.name, &RecordedModel::name) > 1;
      if (!stays_inside(model.name) || !stays_inside(model.samples) || is_namesake)
        reject("{}: the entry for '{}' is damaged. Record again.", index.string(), model.name.string());
    }
  } catch (const Json::exception& error) {
    reject("{}: {}.", index.string(), explain(error));
  }
  if (models.empty()) reject("{}: lists no model. Record again.", index.string());
  return models;
}

std::string recording_index_text(std::span<const RecordedModel> models) {
  Json json = to_json(recording_header());
  for (const auto& [name, path, fingerprint, samples, runs, kept_runs] : models) {
    json["models"].push_back({{"name", name.generic_string()},
                              {"path", path.string()},
                              {"fingerprint", fingerprint},
                              {"samples", samples.string()},
                              {"runs", runs},
                              {"kept_runs", kept_runs}});
  }
  return to_text(json, 2);
}

DataOptions with_recorded_samples(DataOptions options, const Model& model) {
  for (std::filesystem::path* path : {&options.data, &options.eval_data}) {
    if (!is_recording(*path)) continue;
    const std::vector<RecordedModel> models = read_recording(*path);
    const auto found = std::ranges::find(models, fingerprint(model), &RecordedModel::fingerprint);
    if (found == models.end()) {
      std::vector<std::string> names;
      std::ranges::transform(models, std::back_inserter(names), &RecordedModel::name);
      reject(
          "'{}' has no samples for a model with these weights, but only for {}. Record the application with this "
          "model.",
          path->string(), quoted_list(names));
    }
    *path /= found->samples;
  }
  return options;
}

}  // namespace onnxquant
