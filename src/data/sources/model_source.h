#pragma once

#include "base/log.h"
#include "data/text/tokenizer_files.h"
#include "model/graph/load.h"

namespace onnxquant {

// Locates a model and the files that go with it, on this machine or on the Hugging Face Hub.

inline bool is_standard_stream(const std::filesystem::path& path) { return path == "-"; }

/// Whether `model` starts with `hf:` or `zoo:`, and so is a name and not a path.
bool is_named_model(const std::filesystem::path& model);

/// The location of the files that go with a model, such as its tokenizer. At most one of the two names is set.
struct ModelOrigin {
  std::string repository;  ///< A Hub repository, in the form that --model-id takes.
  std::string folder;
  bool is_export = false;  ///< Whether the user has named that folder as the model, so that all its configs apply.
};

struct ModelFile {
  std::filesystem::path path;  ///< A local path, or `-` for standard input.
  ModelOrigin origin;
  SidecarFetcher fetch_sidecar;  ///< Downloads an external data file. Empty for a local model.
};

/// Finds what --model names, and downloads it if it is on the Hub.
ModelFile locate_model(const std::filesystem::path& model, Log& log);

/// Downloads the graphs and configs of the export folder that a name on the Hub stands for, and returns it. A name of
/// one file gives nullopt. So does a repository with one main graph, unless `wants_folder`.
std::optional<std::filesystem::path> fetch_export_folder(const std::filesystem::path& model, bool wants_folder,
                                                         Log& log);

/// Returns the origin of the graphs in an export folder.
ModelOrigin origin_of_export(const std::filesystem::path& folder);

LoadedModel load_located(const ModelFile& file);

Buffer read_located(const ModelFile& file);

/// Finds the files of a --model-id, which is a local folder or else a repository on the Hub.
FileFinder files_of(const std::string& model_id, Log& log);

}  // namespace onnxquant
