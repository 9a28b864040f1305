#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "graph/load.h"
#include "pipeline/job.h"
#include "support/log.h"
#include "text/tokenizer_files.h"

// Where a model and the files that go with it come from.

namespace onnxquant {

/// Whether it starts with `hf:` or `zoo:`.
bool is_named_model(const std::filesystem::path& model);

struct ModelFile {
  std::filesystem::path path;
  SidecarFetcher fetch_sidecar;  ///< Empty where the sidecars are at hand.
};

/// Finds `job.model`, on the Hub or in the zoo too. For those it fills in the default output, and for the Hub
/// `job.repository`.
ModelFile locate_model(Job& job, Log& log);

/// The same, and loads it.
LoadedModel fetch_model(Job& job, Log& log);

/// The bytes of `-m -`.
Buffer read_piped_model();

/// Finds the files of a --model-id: a local folder, or else a repository on the Hub.
FileFinder files_of(const std::string& model_id, Log& log);

/// Where the files that go with a local model lie, such as its tokenizer. Empty for any other model.
std::string folder_of_model(const Job& job);

}  // namespace onnxquant
