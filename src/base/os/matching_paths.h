#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace onnxquant {

/// Returns the paths below `folder` that match a shell pattern, sorted.
std::vector<std::filesystem::path> matching_paths(const std::filesystem::path& folder, std::string_view pattern);

}  // namespace onnxquant
