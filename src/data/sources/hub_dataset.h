#pragma once

#include <filesystem>
#include <optional>

#include "base/log.h"

namespace onnxquant {

/// Downloads what `hf://datasets/OWNER/REPO[@REVISION][/PATH]` names, and returns a file or a folder in the cache.
/// Of Parquet and of folders of images or recordings, it takes only about `rows` rows or files, or all if that is
/// empty. Of several splits, it takes the training one if `rows` is set, and otherwise the one for validation.
std::filesystem::path fetch_dataset(const std::filesystem::path& name, std::optional<std::size_t> rows, Log& log);

}  // namespace onnxquant
