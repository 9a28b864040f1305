#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"

namespace onnxquant {

bool is_tensor_file(const std::filesystem::path& path);

/// Returns the names in an .npz file, or in the first one of a folder. Other files have none.
std::vector<std::string> array_names(const std::filesystem::path& path);

/// Whether the array for `input` in an .npz or .npy file, or in the first one of a folder, is uint8.
bool holds_bytes(const std::filesystem::path& path, const ValueInfo& input);

/// Counts the samples at the top of a folder.
std::size_t count_tensor_files(const std::filesystem::path& folder);

/// Opens an .npz or .npy file with all samples, a .pb file with one sample, or a folder with one sample in each .npz,
/// .npy or .pb file or `test_data_set_N` subfolder. Fails if there is no sample. In a file with all samples, the array
/// named `labels` is skipped without the usual warning about unused arrays.
std::unique_ptr<Dataset> open_tensor_files(const std::filesystem::path& path, std::vector<ValueInfo> inputs, Log& log,
                                           const std::string& labels = {});

}  // namespace onnxquant
