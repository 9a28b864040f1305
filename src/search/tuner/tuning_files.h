#pragma once

#include "search/tuner/latency_model.h"

namespace onnxquant {

// Reads and writes the files of --state and --pattern-cache (see docs/files.md). A missing file counts as empty.

struct StateKey {
  std::string model;  ///< The source model's fingerprint.
  std::string setup;  ///< A hash of all else that the measurements depend on.
  std::size_t leaves = 0;
};

Measurements read_state(const std::filesystem::path& path, const StateKey& key, Log& log);
void write_state(const std::filesystem::path& path, const StateKey& key, const Measurements& measurements);

/// Maps a pattern's signature, and then a scheme's hash, to the milliseconds that the scheme adds to one instance.
using CachedCosts = std::map<std::string, std::map<std::string, double>>;

CachedCosts read_pattern_cache(const std::filesystem::path& path, const std::string& hardware);

/// Adds `costs` to the file, and keeps what it has for other patterns and other hardware.
void add_to_pattern_cache(const std::filesystem::path& path, const std::string& hardware, const CachedCosts& costs);

}  // namespace onnxquant
