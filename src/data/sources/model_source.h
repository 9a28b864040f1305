#pragma once

#include "base/log.h"
#include "data/text/tokenizer_files.h"
#include "model/graph/load.h"

namespace onnxquant {

// Locates a model and the files that go with it, on this machine or on the Hugging Face Hub.

inline bool is_standard_stream(const std::filesystem::path& path) { return path == "-"; }

/// Whether `model` starts with `hf:` or `zoo:`, and so is a name and not a path.
bool is_named_model(const std::filesystem::path& model);

/// The location of the files that go with a model, such as its tokenizer. At most one of the two fields is set.
struct ModelOrigin {
  std::string repository;  ///< A Hub repository, in the form that --model-id takes.
  std::string folder;
};

struct ModelFile {
  std::filesystem::path path;  ///< A local path, or `-` for standard input.
  ModelOrigin origin;
  SidecarFetcher fetch_sidecar;  ///< Downloads an external data file. Empty for a local model.
};

/// Finds what --model names, and downloads it if it is on the Hub.
ModelFile locate_model(const std::filesystem::path& model, Log& log);

LoadedModel load_located(const ModelFile& file);

Buffer read_located(const ModelFile& file);

/// Finds the files of a --model-id, which is a local folder or else a repository on the Hub.
FileFinder files_of(const std::string& model_id, Log& log);

}  // namespace onnxquant
