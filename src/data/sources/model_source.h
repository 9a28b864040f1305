#pragma once

#include "base/log.h"
#include "data/text/tokenizer_files.h"
#include "model/graph/load.h"

namespace onnxquant {

// Where a model and the files that go with it come from.

inline bool is_standard_stream(const std::filesystem::path& path) { return path == "-"; }

/// Whether it starts with `hf:` or `zoo:`.
bool is_named_model(const std::filesystem::path& model);

/// Where the files that go with a model lie, such as its tokenizer. At most one of the two is set.
struct ModelOrigin {
  std::string repository;  ///< On the Hub, in the form that --model-id takes.
  std::string folder;
};

struct ModelFile {
  std::filesystem::path path;  ///< On this machine, or `-` for standard input.
  ModelOrigin origin;
  SidecarFetcher fetch_sidecar;  ///< Empty where the sidecars are at hand.
};

/// Finds what --model names, and downloads it if it is on the Hub.
ModelFile locate_model(const std::filesystem::path& model, Log& log);

LoadedModel load_located(const ModelFile& file);

/// The bytes of the file, or of standard input.
Buffer read_located(const ModelFile& file);

/// Finds the files of a --model-id, which is a local folder or else a repository on the Hub.
FileFinder files_of(const std::string& model_id, Log& log);

}  // namespace onnxquant
