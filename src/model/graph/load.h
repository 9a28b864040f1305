#pragma once

#include <filesystem>

#include "model/graph/proto.h"

namespace onnxquant {

struct LoadedModel {
  Model model;
  std::vector<std::filesystem::path> sidecars;  ///< The files whose bytes the weights are views of.
  std::uint64_t size_bytes = 0;                 ///< Sidecars included.
};

/// Is told each sidecar's place, relative to the model, before that file is opened.
using SidecarFetcher = std::function<void(const std::filesystem::path&)>;

LoadedModel load_model(const std::filesystem::path& path, const SidecarFetcher& fetch = {});

/// For these two, sidecars are looked for in the current folder.
LoadedModel load_model(const Buffer& bytes);
LoadedModel load_model(const onnx::ModelProto& proto);

/// Reads the external data of a file at `path`, which must lie inside that file's folder.
ExternalReader sidecar_reader(const std::filesystem::path& path);

/// A sentence on what bytes that are no ONNX may be.
std::string_view guess_what_else(std::string_view bytes);

/// A file that holds one TensorProto.
Initializer load_tensor(const std::filesystem::path& path);

}  // namespace onnxquant
