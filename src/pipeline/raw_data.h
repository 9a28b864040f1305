#pragma once

#include <filesystem>
#include <memory>

#include "datasets/dataset.h"
#include "graph/model.h"
#include "pipeline/job.h"
#include "pipeline/medium.h"
#include "support/log.h"

// Images and text, which go through a preprocessor.

namespace onnxquant {

/// The samples in `data`, or `built_in_count` built-in ones where that is empty. Inputs that they do not fill must be
/// described by --input.
std::unique_ptr<Dataset> open_raw_data(Medium medium, const std::filesystem::path& data, std::size_t built_in_count,
                                       const Model& model, const Job& job, Log& log);

}  // namespace onnxquant
