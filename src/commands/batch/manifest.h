#pragma once

#include "base/log.h"
#include "commands/batch/entry.h"

namespace onnxquant {

/// The models of a manifest, without their places. Outputs are relative to `output_folder`, or else to the manifest.
std::vector<Listed> read_manifest(const std::filesystem::path& path, const std::filesystem::path& output_folder,
                                  Log& log);

}  // namespace onnxquant
