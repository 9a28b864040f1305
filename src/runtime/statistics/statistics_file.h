#pragma once

#include <filesystem>

#include "runtime/statistics/statistics.h"

// Writes and reads the file of --save-calibration (see docs/files.md). `model` is the source model's fingerprint.
namespace onnxquant {

/// The file says if it is only one shard: its number, from 1, and the count of all.
std::string statistics_text(const Statistics& statistics, const std::string& model,
                            std::array<std::size_t, 2> shard = {1, 1});

/// Reads and merges one or more files. Rejects shards that are not all there, or not equally often.
Statistics read_statistics(std::span<const std::filesystem::path> paths, const std::string& model);

}  // namespace onnxquant
