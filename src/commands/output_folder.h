#pragma once

#include <map>

#include "base/os/atomic_write.h"

namespace onnxquant {

/// A folder that receives a quantized export. A hidden record lists what we have written into it, with hashes. Only
/// those files are ever replaced or removed, and only as long as nobody has changed them.
class OutputFolder {
 public:
  OutputFolder(std::filesystem::path root, bool overwrite);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  /// Throws a usage error if writing a file would lose something. A file that already has this content may stay.
  void check(const FileContent& file) const;

  /// Lets the models of earlier runs stay, unless they are among `models`. Returns them and their sidecars.
  std::vector<std::filesystem::path> keep_other_models(std::span<const FileContent> models);

  /// Checks the files of the folder, and returns them after their record.
  [[nodiscard]] std::vector<FileContent> with_record(std::vector<FileContent> files) const;

  /// Removes the files of an earlier run that are not among `files`, such as a sidecar that is no longer needed.
  void remove_stale(std::span<const FileContent> files) const;

 private:
  [[nodiscard]] std::string name_of(const std::filesystem::path& path) const;

  std::filesystem::path root_;
  bool overwrite_;
  std::map<std::string, std::string> written_;
  std::map<std::string, std::string> kept_;
};

}  // namespace onnxquant
