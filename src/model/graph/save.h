#pragma once

#include "base/os/atomic_write.h"
#include "model/graph/model.h"

namespace onnxquant {

/// Whether the model is too near protobuf's limit of 2 GiB to be saved without a sidecar (an external data file).
bool needs_sidecar(const Model& model);

/// Serializes the model as one protobuf message. Fails if that is over the limit of 2 GiB.
std::string serialize(const Model& model);

/// Returns `<path>.data`.
std::filesystem::path sidecar_path(const std::filesystem::path& path);

/// Returns the files that store the model at `path`, in the order in which to write them. A sidecar takes the weights,
/// however small. Scales, zero points and shape constants stay inside the model, where tools look for them.
std::vector<FileContent> model_files(const Model& model, const std::filesystem::path& path, bool with_sidecar,
                                     std::string_view sidecar_ending = ".data");

}  // namespace onnxquant
