#include "search/tuner/tuning_files.h"

#include "base/json/json_file.h"
#include "base/os/atomic_write.h"

namespace onnxquant {
namespace {

StoredHeader state_header(const StateKey& key) {
  return {.format = "onnxquant-tuning", .version = 2, .model = key.model};
}
StoredHeader cache_header() { return {.format = "onnxquant-patterns", .version = 1, .model = "any"}; }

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

Measurements read_state(const std::filesystem::path& path, const StateKey& key, Log& log) {
  if (!std::filesystem::exists(path)) return {};
  const Json json = read_stored(path, state_header(key));
  return reading(path, [&] {
    // Version 1 hashed a whole plan, which no other release can reproduce to the last bit.
    if (json.at("version") == 1) {
      log.warn(
          "{}: is from an earlier release, so its samples and formats cannot be checked. Remove it if those have "
          "changed.",
          path.string());
    } else if (json.at("setup") != key.setup) {
      reject("{}: was made with other samples, formats or hardware. Use those, or remove it to start anew.",
             path.string());
    }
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
      if (assignment.size() != key.leaves || assignment.find_first_not_of("-qxw84") != std::string::npos ||
          has_no_time || float_failed) {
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
  write_file(path, to_text(json, 1));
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
  write_file(path, to_text(json, 1));
}

}  // namespace onnxquant
