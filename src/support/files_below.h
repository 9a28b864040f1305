#pragma once

#include <filesystem>
#include <vector>

namespace onnxquant {

/// In natural order, and without hidden ones. Links to folders are followed, each folder once; `skipped` is not
/// entered.
std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder,
                                               const std::filesystem::path& skipped = {});

}  // namespace onnxquant
