#pragma once

#include "base/os/atomic_write.h"
#include "commands/options/arguments.h"

namespace onnxquant {

// Commands share these steps, which lead from the arguments to a model, and from results to files and the terminal.

void require_model(const Arguments& arguments);

/// Returns the ending of the main job's default output file, which depends on the precision.
std::string output_ending(const Options& options);

/// Returns the path beside `model` whose name is the model's stem followed by `ending`.
std::filesystem::path default_output(const std::filesystem::path& model, std::string_view ending);

/// Does the same for an export folder. For the ending of a model, that is a folder too.
std::filesystem::path default_output_beside(const std::filesystem::path& folder, std::string_view ending);

/// Whether an output is a single model, and no folder.
bool takes_one_model(const std::filesystem::path& output);

/// Gives --png its default, which lies beside the result. `graph` is that result's name in an output folder.
void name_tuning_chart(Arguments& arguments, const std::filesystem::path& graph);

struct OpenedModel {
  LoadedModel loaded;
  ModelOrigin origin;
  std::filesystem::path path;  ///< It is empty if the model came from a stream.
};

/// Checks the paths of settled arguments, and loads their model. Unless `ending` is empty, a missing output becomes the
/// default one. For a model from the Hub or the zoo, that is in the current folder.
OpenedModel open_model(Arguments& arguments, std::string_view ending, Log& log);

/// Downloads the data sets on the Hub that settled arguments name, and names their place in the cache instead.
void fetch_data(Arguments& arguments, Log& log);

/// Turns on --external-data for a model that came with `sidecars`, unless the flags or the output forbid it.
void inherit_sidecar(Arguments& arguments, std::span<const std::filesystem::path> sidecars);

/// Returns the files that store `model` at --output, and settles --external-data. `sidecars` are the source model's.
std::vector<FileContent> output_files(const Model& model, Arguments& arguments,
                                      std::span<const std::filesystem::path> sidecars);

/// Returns the sidecar of the model that is now at --output, if the new `files` have none, and the source does not read
/// it. Otherwise the path is empty. Call `remove_stale_sidecar` once the files are written.
std::filesystem::path stale_sidecar(const Arguments& arguments, std::span<const FileContent> files,
                                    std::span<const std::filesystem::path> sidecars);
void remove_stale_sidecar(const std::filesystem::path& path);

/// Writes a model to --output with all these steps, and returns its size.
std::uint64_t write_model(const Model& model, Arguments& arguments, std::span<const std::filesystem::path> sidecars);

/// Returns what the sidecar's name adds to the output's. In a folder, optimum and transformers.js look for their own.
std::string_view sidecar_ending(const Arguments& arguments, std::span<const std::filesystem::path> sidecars);

/// Adds a file, unless `path` is empty.
void add_if_wanted(std::vector<FileContent>& files, const std::filesystem::path& path,
                   const std::function<std::string()>& make_text);

/// Writes the file `-` to standard output, and the others atomically.
void write_outputs(std::vector<FileContent> files);

/// Prints nothing with --quiet, and prints to standard error where one of the files goes to standard output.
void print_summary(const Arguments& arguments, const std::string& text);

/// Prints the summary of a command whose standard output belongs to an application.
void print_beside_application(const Arguments& arguments, const std::string& text);

}  // namespace onnxquant
