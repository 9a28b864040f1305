#pragma once

#include "data/sources/data_options.h"

// The folder that `quantize record` writes. docs/files.md has its format.

namespace onnxquant {

inline constexpr std::string_view recording_index_name = "recording.json";

/// The paths of the recording's own files are relative to it.
struct RecordedModel {
  std::filesystem::path name;  ///< The relative path that its result gets.
  std::filesystem::path
      path;  ///< It is absolute for the application's own file, and relative for the recording's copy.
  std::string fingerprint;
  std::filesystem::path samples;
  std::uint64_t runs = 0;
  std::size_t kept_runs = 0;
};

bool is_recording(const std::filesystem::path& path);

/// Returns the models in the order in which the application has loaded them.
std::vector<RecordedModel> read_recording(const std::filesystem::path& folder);

std::string recording_index_text(std::span<const RecordedModel> models);

/// Returns `options` with each recording among its data replaced by the samples that it has for `model`, which is given
/// as it was loaded. It is a usage error if there are none.
DataOptions with_recorded_samples(DataOptions options, const Model& model);

}  // namespace onnxquant
