#pragma once

#include <filesystem>

#include "model/graph/proto.h"

namespace onnxquant {

struct LoadedModel {
  Model model;
  std::vector<std::filesystem::path> sidecars;  ///< The external data files, which the weights point into.
  std::uint64_t size_bytes = 0;                 ///< The size of the model file and its sidecars together.
};

/// Is called with each sidecar's path, relative to the model, before that file is opened, so it can download the file.
using SidecarFetcher = std::function<void(const std::filesystem::path&)>;

LoadedModel load_model(const std::filesystem::path& path, const SidecarFetcher& fetch = {});

/// These two overloads look for sidecars in the current folder.
LoadedModel load_model(const Buffer& bytes);
LoadedModel load_model(const onnx::ModelProto& proto);

/// Returns a reader for the external data of the file at `path`. The data must lie inside that file's folder.
ExternalReader sidecar_reader(const std::filesystem::path& path);

/// Returns a sentence for an error message that guesses what a file is, given that it did not parse as ONNX.
std::string_view guess_what_else(std::string_view bytes);

/// Loads a file that holds one TensorProto.
Initializer load_tensor(const std::filesystem::path& path);

}  // namespace onnxquant
