#pragma once

#include <filesystem>

#include "model/graph/model.h"

// Whether samples are pictures or text.

namespace onnxquant {

enum class Modality { images, text };

/// Empty for `random`, and for a task that is not known.
std::optional<Modality> modality_of_task(const std::string& task);

/// Empty for tensors. Rejects data that contradicts the task.
std::optional<Modality> modality_of_data(const std::filesystem::path& data, const std::string& task);

/// Where the model's inputs leave no doubt.
std::optional<Modality> modality_of_model(const Model& model);

}  // namespace onnxquant
