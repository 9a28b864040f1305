#pragma once

#include "base/log.h"
#include "data/dataset.h"
#include "model/graph/model.h"

// Reads the files in which a recording keeps what an application has fed to one model; see docs/files.md.

namespace onnxquant {

inline constexpr std::string_view recorded_samples_ending = ".samples";
inline constexpr std::string_view recorded_steps_ending = ".steps";

struct RecordedRun {
  std::uint64_t number = 0;  ///< How many runs of the model have come before it.
  std::uint64_t first_step = 0;
  Feed feed;
  Buffer stored;  ///< The run as the file has it.
};

/// Returns the whole runs at the start of `bytes`, up to `most` of them.
std::vector<RecordedRun> parse_runs(const Buffer& bytes, std::size_t most = std::numeric_limits<std::size_t>::max());

/// Returns the runs of a recording's file. Fails if it is damaged.
std::vector<RecordedRun> read_runs(const std::filesystem::path& path);

std::unique_ptr<Dataset> recorded_samples(const std::filesystem::path& path, std::vector<ValueInfo> inputs, Log& log);

}  // namespace onnxquant
