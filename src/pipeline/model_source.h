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

/// Loads `job.model`, from the Hub or the zoo too. For those it fills in the default output, and for the Hub
/// `job.repository`.
LoadedModel fetch_model(Job& job, Log& log);

/// Finds the files of a --model-id: a local folder, or else a repository on the Hub.
FileFinder files_of(const std::string& model_id, Log& log);

}  // namespace onnxquant
