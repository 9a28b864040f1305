#pragma once

#include <filesystem>
#include <vector>

namespace onnxquant {

/// In natural order, and without hidden ones. Links to folders are followed, but each folder is listed once,
/// and under its real path where it has one here.
std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder);

}  // namespace onnxquant
