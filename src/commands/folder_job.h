#pragma once

#include "commands/options/arguments.h"
#include "commands/output_folder.h"
#include "data/sources/export_folder.h"

namespace onnxquant {

/// The part of the main job that leads from an export folder to its graph, and from the result to a new folder.
class FolderJob {
 public:
  /// Points --model and --output of `arguments` to the graph and its result. An output that ends in .onnx, or is a
  /// stream, stays as it is, and gets the model alone.
  explicit FolderJob(Arguments& arguments);

  /// Reads the files that go with the model, and throws a usage error if the output folder cannot take them.
  void take_companions(const Arguments& arguments, std::span<const std::filesystem::path> sidecars);

  /// Returns all files of the output, given the model's, and gives `arguments` the folders' names again.
  [[nodiscard]] std::vector<FileContent> finish(std::vector<FileContent> model, Arguments& arguments) const;

  /// Call it once `files` are written.
  void tidy_up(std::span<const FileContent> files) const;

 private:
  ExportFolder source_;
  std::optional<OutputFolder> output_;
  std::vector<FileContent> companions_;
};

}  // namespace onnxquant
