#pragma once

#include "commands/options/arguments.h"
#include "commands/output_folder.h"
#include "data/sources/export_folder.h"

namespace onnxquant {

/// Writes the folder at --output: the results, and the other parts of the export.
class ExportCopy {
 public:
  /// Reads the files that go with the graphs, which have `sidecars`. Throws a usage error if the output folder cannot
  /// take them, or cannot take the model at --output of each of `results`.
  ExportCopy(ExportFolder source, const Arguments& arguments, std::span<const Arguments> results,
             std::span<const std::filesystem::path> sidecars, Log& log);

  /// Updates the output folder in one step. `write_records` is called just before that step.
  void write(std::vector<FileContent> models, const std::function<void()>& write_records) const;

 private:
  void take_companions(const Arguments& arguments, std::span<const std::filesystem::path> sidecars);
  [[nodiscard]] std::vector<std::filesystem::path> models_that_stay(
      const OutputFolder& output, std::span<const std::filesystem::path> written) const;

  ExportFolder source_;
  std::filesystem::path root_;
  Log* log_;
  bool overwrite_;
  bool has_variants_;
  SourceStamp stamp_;
  std::filesystem::perms permissions_ = std::filesystem::perms::all;
  std::vector<FileContent> companions_;
};

}  // namespace onnxquant
