#pragma once

#include <span>

#include "base/log.h"
#include "commands/batch/entry.h"

namespace onnxquant {

struct Entries {
  std::vector<Entry> models;  ///< In the order of their names.
  std::vector<std::string> earlier_outputs;
};

/// The models of a batch with their options. A fault that is the whole call's is rejected.
Entries make_entries(const Arguments& arguments, Log& log);

/// Rejects a file that would be written twice, or is an input.
void check_clashes(std::span<const Entry> entries, const Arguments& batch);

/// The files that the main job writes for it, but for a sidecar.
std::vector<std::filesystem::path> written_files(const Arguments& arguments);

}  // namespace onnxquant
