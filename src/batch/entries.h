#pragma once

#include "batch/entry.h"
#include "support/log.h"

namespace onnxquant {

/// The models of a batch with their options, in the order of their names. A fault that is the whole call's is rejected,
/// such as two models with one output.
std::vector<Entry> make_entries(const Job& job, Log& log);

/// The files that the main job writes for it, but for a sidecar.
std::vector<std::filesystem::path> written_files(const Job& job);

}  // namespace onnxquant
