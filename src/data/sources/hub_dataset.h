#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/log.h"
#include "data/hub/splits.h"

namespace onnxquant {

struct HubData {
  std::filesystem::path path;      ///< A file or a folder in the cache.
  std::vector<std::string> files;  ///< The files on the Hub that it was taken from, as far as they are known.
};

/// Downloads what `hf://datasets/OWNER/REPO[@REVISION][/PATH]` names, where PATH may also be a subset. Of Parquet and
/// of folders of images or recordings, it takes only about `rows` rows or files. Of several splits, it prefers `split`.
HubData fetch_dataset(const std::filesystem::path& name, HubSplit split, std::size_t rows, Log& log);

}  // namespace onnxquant
