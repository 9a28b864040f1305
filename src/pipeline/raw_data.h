#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "datasets/dataset.h"
#include "graph/model.h"
#include "pipeline/job.h"
#include "support/log.h"

// Images and text, which go through a preprocessor.

namespace onnxquant {

enum class Medium { images, text };

/// Empty for `random`, and for a task that is not known.
std::optional<Medium> medium_of_task(const std::string& task);

/// Empty for tensors. Rejects data that contradicts the task.
std::optional<Medium> medium_of_data(const std::filesystem::path& data, const std::string& task);

/// Where the model's inputs leave no doubt.
std::optional<Medium> medium_of_model(const Model& model);

/// The samples in `data`, or `built_in_count` built-in ones where that is empty. Inputs that they do not fill must be
/// described by --input.
std::unique_ptr<Dataset> open_raw_data(Medium medium, const std::filesystem::path& data, std::size_t built_in_count,
                                       const Model& model, const Job& job, Log& log);

}  // namespace onnxquant
