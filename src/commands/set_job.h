#pragma once

#include "commands/folder_job.h"
#include "report/outcome.h"

namespace onnxquant {

struct SetResult {
  Outcome outcome;
  std::vector<FileContent> files;  ///< The models and their sidecars.
};

/// Quantizes each graph of a folder, in each of --variants, and checks the results together. `arguments` are not yet
/// settled. It writes nothing.
SetResult run_set_job(Arguments& arguments, FolderJob& folder, SampleReader* reader, Log& log);

}  // namespace onnxquant
