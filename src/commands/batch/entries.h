#pragma once

#include "commands/options/arguments.h"

namespace onnxquant {

/// A model as the user listed it.
struct Listed {
  std::filesystem::path model;
  std::filesystem::path place;   ///< Its path below the top of the inputs, which the output's follows.
  std::filesystem::path output;  ///< Where a manifest names one.
  bool is_in_manifest = false;
  bool is_output = false;  ///< Of an earlier run.
  GivenOptions shared;     ///< The manifest's options for all models,
  GivenOptions own;        ///< and those for this one.
};

/// A model with all its options.
struct Entry {
  std::string name;  ///< The same on every machine.
  Arguments arguments;
  std::string fault;                            ///< Why it cannot even be started.
  std::vector<std::filesystem::path> sidecars;  ///< Known once the model has been read.
};

/// The models of a manifest, without their places. Outputs are relative to `output_folder`, or else to the manifest.
std::vector<Listed> read_manifest(const std::filesystem::path& path, const std::filesystem::path& output_folder,
                                  Log& log);

/// All that the folders, files and manifests in `arguments.batch.models` hold.
std::vector<Listed> list_models(const Arguments& arguments, Log& log);

/// Absolute and without dots, but with its links.
std::filesystem::path full_path(const std::filesystem::path& path);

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
