#pragma once

#include "commands/options/arguments.h"

namespace onnxquant {

/// A model as the user listed it.
struct Listed {
  std::filesystem::path model;
  std::filesystem::path place;   ///< Its path relative to the inputs' top folder. The output's path mirrors it.
  std::filesystem::path output;  ///< It is set only if a manifest names one.
  bool is_in_manifest = false;
  bool is_output = false;  ///< Whether the file is the output of an earlier run.
  GivenOptions shared;     ///< The manifest's options for all models.
  GivenOptions own;        ///< The manifest's options for this model.
};

/// A model with all its options.
struct Entry {
  std::string name;  ///< It is the same on every machine.
  Arguments arguments;
  bool has_named_output = false;
  std::string fault;                            ///< The error, if the job cannot even be started.
  std::vector<std::filesystem::path> sidecars;  ///< They are known once the model has been read.
};

/// Reads a manifest's models, leaving `place` empty. Outputs are relative to `output_folder`, or else to the manifest.
std::vector<Listed> read_manifest(const std::filesystem::path& path, const std::filesystem::path& output_folder,
                                  Log& log);

/// Lists all models that the folders, files and manifests in `arguments.batch.models` hold.
std::vector<Listed> list_models(const Arguments& arguments, Log& log);

/// Makes a path absolute and removes `.` and `..`, but does not resolve symbolic links.
std::filesystem::path full_path(const std::filesystem::path& path);

struct Entries {
  std::vector<Entry> models;  ///< They are sorted by name.
  std::vector<std::string> earlier_outputs;
};

/// Returns a batch's models with their options. It rejects errors of the whole call, but only records those of a model.
Entries make_entries(const Arguments& arguments, Log& log);

/// Rejects a file that would be written twice, or that is both written and read.
void check_clashes(std::span<const Entry> entries, const Arguments& batch);

/// Returns the files that the main job writes for these arguments, except for a sidecar.
std::vector<std::filesystem::path> written_files(const Arguments& arguments);

}  // namespace onnxquant
