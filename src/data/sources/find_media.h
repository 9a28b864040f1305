#pragma once

#include "data/dataset.h"
#include "data/media_file.h"
#include "data/sources/modality.h"

namespace onnxquant {

struct FoundMedia {
  std::vector<MediaFile> files;
  Tally tally;
};

/// Lists the images or the recordings below a folder, in natural order and without hidden ones; or in about `rows` rows
/// of Parquet; or the one that `path` is. Fails if there is none.
FoundMedia find_media(const std::filesystem::path& path, Modality modality, std::optional<std::size_t> rows, Log& log);

/// Whether a file in a folder of data would be read as samples.
bool is_sample_file(const std::filesystem::path& path);

}  // namespace onnxquant
