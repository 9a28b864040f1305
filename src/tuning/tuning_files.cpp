#include "tuning/tuning_files.h"

#include <array>

#include "support/atomic_write.h"
#include "support/error.h"
#include "support/json_file.h"

namespace onnxquant {
namespace {

StoredHeader state_header(const StateKey& key) {
  return {.format = "onnxquant-tuning", .version = 1, .model = key.model};
}
StoredHeader cache_header() { return {.format = "onnxquant-patterns", .version = 1, .model = "any"}; }

void write(const std::filesystem::path& path, const Json& json) {
  write_atomically(std::array{FileContent{.path = path, .parts = {Buffer::own(to_text(json, 1))}}});
}

template <typename Read>
auto reading(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    reject("{}: is damaged; remove it to start anew. The cause: {:.200}", path.string(), explain(error));
  }
}

Json whole_cache(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read_stored(path, cache_header()) : to_json(cache_header());
}

}  // namespace

Measurements read_state(const std::filesystem::path& path, const StateKey& key) {
  if (!std::filesystem::exists(path)) return {};
  const Json json = read_stored(path, state_header(key));
  return reading(path, [&] {
    if (json.at("setup") != key.setup)
      reject("{}: was made with other samples, formats or hardware. Use those, or remove it to start anew.",
             path.string());
    Measurements measurements;
    for (const Json& entry : json.at("measurements")) {
      const auto assignment = entry.at("assignment").get<std::string>();
      Measurement& measured =
          measurements[assignment] = {.quality = {entry.at("sqnr_db").get<double>(), entry.at("safe_db").get<double>(),
                                                  entry.at("safe_drop").get<double>(), entry.at("drop").get<double>()},
                                      .size_bytes = entry.at("size_bytes").get<std::uint64_t>(),
                                      .failed = entry.at("failed").get<bool>()};
      if (entry.contains("time"))
        measured.timing = {entry.at("time").get<double>(), entry.at("time_noise").get<double>()};
      const bool has_no_time = measured.timing && (measured.timing->ratio <= 0 || measured.timing->noise < 0);
      const bool float_failed = measured.failed && assignment.find_first_not_of('-') == std::string::npos;
      if (assignment.size() != key.leaves || assignment.find_first_not_of("-qxw") != std::string::npos || has_no_time ||
          float_failed) {
        reject("{}: is damaged at '{:.60}'; remove it to start anew.", path.string(), assignment);
      }
    }
    return measurements;
  });
}

void write_state(const std::filesystem::path& path, const StateKey& key, const Measurements& measurements) {
  Json json = to_json(state_header(key));
  json["setup"] = key.setup;
  Json& list = json["measurements"] = Json::array();
  for (const auto& [assignment, measured] : measurements) {
    const auto& [sqnr_db, safe_db, safe_drop, drop] = measured.quality;
    list.push_back({{"assignment", assignment},
                    {"sqnr_db", sqnr_db},
                    {"safe_db", safe_db},
                    {"drop", drop},
                    {"safe_drop", safe_drop},
                    {"size_bytes", measured.size_bytes},
                    {"failed", measured.failed}});
    if (measured.timing) list.back().update({{"time", measured.timing->ratio}, {"time_noise", measured.timing->noise}});
  }
  write(path, json);
}

CachedCosts read_pattern_cache(const std::filesystem::path& path, const std::string& hardware) {
  return reading(path,
                 [&] { return whole_cache(path).value("hardware", Json::object()).value(hardware, CachedCosts{}); });
}

void add_to_pattern_cache(const std::filesystem::path& path, const std::string& hardware, const CachedCosts& costs) {
  Json json = whole_cache(path);
  reading(path, [&] {
    for (const auto& [pattern, schemes] : costs) {
      for (const auto& [scheme, milliseconds] : schemes) json["hardware"][hardware][pattern][scheme] = milliseconds;
    }
  });
  write(path, json);
}

}  // namespace onnxquant
