#pragma once

#include "base/log.h"
#include "commands/batch/entry.h"

namespace onnxquant {

/// All that the folders, files and manifests in `arguments.batch.models` hold.
std::vector<Listed> list_models(const Arguments& arguments, Log& log);

/// Absolute and without dots, but with its links.
std::filesystem::path full_path(const std::filesystem::path& path);

}  // namespace onnxquant
