#pragma once

#include <filesystem>

#include "model/graph/model.h"

namespace onnxquant {

enum class Modality { images, text };

/// Returns nullopt for the task `random`, and for an unknown task.
std::optional<Modality> modality_of_task(const std::string& task);

/// Returns nullopt if `data` holds tensors. Data that contradicts the task is a usage error.
std::optional<Modality> modality_of_data(const std::filesystem::path& data, const std::string& task);

/// Returns the modality only if the model's inputs leave no doubt about it.
std::optional<Modality> modality_of_model(const Model& model);

}  // namespace onnxquant
