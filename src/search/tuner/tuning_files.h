#pragma once

#include "search/tuner/latency_model.h"

namespace onnxquant {

// The files of --state and --pattern-cache; docs/files.md has their formats. One that does not exist yet is empty.

struct StateKey {
  std::string model;  ///< The source model's fingerprint.
  std::string setup;  ///< A hash of all else that the measurements depend on.
  std::size_t leaves = 0;
};

Measurements read_state(const std::filesystem::path& path, const StateKey& key, Log& log);
void write_state(const std::filesystem::path& path, const StateKey& key, const Measurements& measurements);

/// By a pattern's signature and a scheme's hash, the milliseconds that the scheme adds to one instance.
using CachedCosts = std::map<std::string, std::map<std::string, double>>;

CachedCosts read_pattern_cache(const std::filesystem::path& path, const std::string& hardware);

/// Keeps what the file has for other patterns and other hardware.
void add_to_pattern_cache(const std::filesystem::path& path, const std::string& hardware, const CachedCosts& costs);

}  // namespace onnxquant
