#pragma once

#include <filesystem>

#include "runtime/statistics/statistics.h"

// Writes and reads the file of --save-calibration (see docs/files.md). `model` is the source model's fingerprint.
namespace onnxquant {

std::string statistics_text(const Statistics& statistics, const std::string& model);

/// Reads and merges one or more files.
Statistics read_statistics(std::span<const std::filesystem::path> paths, const std::string& model);

}  // namespace onnxquant
