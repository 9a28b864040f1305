#pragma once

#include "base/os/atomic_write.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Whether the model is too near protobuf's limit of 2 GiB to be one file.
bool needs_sidecar(const Model& model);

/// The model as one message. Fails where it needs a sidecar.
std::string serialize(const Model& model);

/// `<path>.data`.
std::filesystem::path sidecar_path(const std::filesystem::path& path);

/// What to write so that the model lies at `path`, in the order of writing. A sidecar takes the weights, however
/// small; scales, zero points and shape constants stay inside, where tools look for them.
std::vector<FileContent> model_files(const Model& model, const std::filesystem::path& path, bool with_sidecar);

}  // namespace onnxquant
