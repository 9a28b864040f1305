#pragma once

#include <filesystem>

#include "model/passes/prepare.h"
#include "runtime/statistics/statistics.h"

// Writes and reads the file of --save-calibration (see docs/files.md). `model` is the source model's fingerprint.
namespace onnxquant {

/// The file says if it is only one shard: its number, from 1, and the count of all.
std::string statistics_text(const Statistics& statistics, const std::string& model, Edition edition,
                            std::array<std::size_t, 2> shard = {1, 1});

/// Returns the edition of preparation whose tensors the file describes.
Edition edition_of_statistics(const std::filesystem::path& path, const std::string& model);

/// Reads and merges one or more files. Rejects shards that are not all there, or not equally often.
Statistics read_statistics(std::span<const std::filesystem::path> paths, const std::string& model);

}  // namespace onnxquant
