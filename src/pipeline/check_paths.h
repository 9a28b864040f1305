#pragma once

#include <filesystem>
#include <span>

#include "pipeline/job.h"

namespace onnxquant {

/// Rejects an input that is missing, and an output that cannot be written, may not be replaced, or is also an input
/// or another output. `sidecars` are those of the model, once it is loaded.
void check_paths(const Job& job, std::span<const std::filesystem::path> sidecars = {});

}  // namespace onnxquant
