#pragma once

#include "commands/options/arguments.h"
#include "commands/output_folder.h"
#include "data/sources/export_folder.h"

namespace onnxquant {

/// Returns the folder beside `folder` that is its default output.
std::filesystem::path default_output_folder(const std::filesystem::path& folder, const Options& options);

/// The part of the main job that leads from an export folder to its graphs, and from the results to a new folder.
class FolderJob {
 public:
  /// Returns nullopt unless --model is a folder, on this machine or on the Hub. For one graph without --variants, it
  /// points --model and --output of `arguments` to the graph and its result. An output that ends in .onnx, or is a
  /// stream, then stays as it is, and gets the model alone.
  static std::optional<FolderJob> open(Arguments& arguments, Log& log);

  [[nodiscard]] const ExportFolder& source() const { return source_; }
  /// Whether it has several graphs, or gets several variants.
  [[nodiscard]] bool is_set() const { return is_set_; }

  [[nodiscard]] bool writes_folder() const { return output_.has_value(); }

  /// Reads the files that go with the graphs, which have `sidecars`. Throws a usage error if the output folder cannot
  /// take them, or cannot take the model at --output of each of `results`.
  void prepare(const Arguments& arguments, std::span<const Arguments> results,
               std::span<const std::filesystem::path> sidecars);

  /// Gives `arguments` the names of the folders again, in place of those of a graph and its result.
  void restore_names(Arguments& arguments) const;

  /// Updates the output folder in one step. `write_records` is called just before that step.
  void write(std::vector<FileContent> models, const std::function<void()>& write_records) const;

 private:
  FolderJob(Arguments& arguments, const std::filesystem::path& root, Log& log);

  void take_companions(const Arguments& arguments, std::span<const std::filesystem::path> sidecars);
  [[nodiscard]] std::vector<std::filesystem::path> models_that_stay(
      const OutputFolder& output, std::span<const std::filesystem::path> written) const;

  Log* log_;
  bool overwrite_;
  bool has_variants_;
  SourceStamp stamp_;
  std::filesystem::path named_;
  ExportFolder source_;
  bool is_set_ = false;
  std::optional<OutputFolder> output_;
  std::vector<FileContent> companions_;
};

}  // namespace onnxquant
