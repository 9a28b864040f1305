#pragma once

#include "batch/entry.h"
#include "support/log.h"

namespace onnxquant {

/// All that the folders, files and manifests in `job.models` hold.
std::vector<Listed> list_models(const Job& job, Log& log);

/// Absolute and without dots, but with its links.
std::filesystem::path full_path(const std::filesystem::path& path);

}  // namespace onnxquant
