#pragma once

#include <span>

#include "graph/load.h"
#include "pipeline/job.h"
#include "support/atomic_write.h"
#include "support/log.h"

namespace onnxquant {

// The steps from the flags to a model, and from a model to its files, that commands share.

void require_model(const Job& job);

/// For a command that quantizes nothing: settles `job`, checks its paths, and loads its model. The default output is
/// the model's stem and `ending`; with an empty one there is no default.
LoadedModel open_model(Job& job, const std::string& ending, Log& log);

/// A model that came with a sidecar gets one again, unless the flags or the output forbid it.
void inherit_sidecar(Job& job, std::span<const std::filesystem::path> sidecars);

/// What puts `model` at `job.output`. Settles `job.external_data`. `sidecars` are those of the source.
std::vector<FileContent> output_files(const Model& model, Job& job, std::span<const std::filesystem::path> sidecars);

std::uint64_t total_size(std::span<const FileContent> files);

/// Writes the file `-` to standard output, and the others atomically.
void write_outputs(std::vector<FileContent> files);

/// Adds a file, unless `path` is empty.
template <typename MakeText>
void add_if_wanted(std::vector<FileContent>& files, const std::filesystem::path& path, const MakeText& make_text) {
  if (!path.empty()) files.push_back({.path = path, .parts = {Buffer::own(make_text())}});
}

}  // namespace onnxquant
