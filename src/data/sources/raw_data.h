#pragma once

#include <filesystem>
#include <memory>

#include "base/log.h"
#include "data/dataset.h"
#include "data/sources/data_options.h"
#include "data/sources/modality.h"
#include "model/graph/model.h"

// Images and text, which go through a preprocessor.

namespace onnxquant {

/// The samples in `data`, or `built_in_count` built-in ones where that is empty. Inputs that they do not fill must be
/// described by --input.
std::unique_ptr<Dataset> open_raw_data(Modality modality, const std::filesystem::path& data, std::size_t built_in_count,
                                       const Model& model, const DataOptions& options, Log& log);

}  // namespace onnxquant
