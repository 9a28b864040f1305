#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"

namespace onnxquant {

/// By its extension.
bool is_tensor_file(const std::filesystem::path& path);

std::size_t count_tensor_files(const std::filesystem::path& folder);

/// What --data names: an .npz or .npy file with all samples; a .pb file with one; or a folder with one sample in each
/// .npz, .npy or .pb file, or in each `test_data_set_N` folder. Fails where it holds no sample. An array named
/// `labels` is no stray one.
std::unique_ptr<Dataset> open_tensor_files(const std::filesystem::path& path, std::vector<ValueInfo> inputs, Log& log,
                                           const std::string& labels = {});

}  // namespace onnxquant
