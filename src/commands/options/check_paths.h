#pragma once

#include "base/os/atomic_write.h"
#include "commands/options/arguments.h"

namespace onnxquant {

/// Whether `path` is `-`, a device or a pipe, and so can have no file beside it.
inline bool is_piped_or_device(const std::filesystem::path& path) {
  return is_standard_stream(path) || is_stream(path);
}

/// Returns the paths that the arguments name for writing.
std::vector<std::filesystem::path> written_paths(const Arguments& arguments);

/// Rejects an input that is missing, and an output that cannot be written, may not be replaced, or is also an input
/// or another output. `sidecars` are those of the model, once it is loaded.
void check_paths(const Arguments& arguments, std::span<const std::filesystem::path> sidecars = {});

}  // namespace onnxquant
