#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/os/interrupts.h"

namespace onnxquant {

class Descriptor;

/// A file without a name on any disk, for a library that can only write to a path. It cannot be left behind.
class ScratchFile {
 public:
  enum class Content { kept, discarded };

  explicit ScratchFile(Content content);

  /// All scratch files are in one folder.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] int descriptor() const;

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

/// A temporary folder, for a library that names its file by itself, or a program that needs a real name.
/// An interrupt waits until it is removed. What a kill leaves is removed by the next run that makes one.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Removes the folder early, so that not even a kill leaves it behind. Its one file can still be written by whoever
  /// has it open, and be read under the returned path.
  std::filesystem::path detach_file();

 private:
  std::optional<DeferredInterrupts> signals_{std::in_place};
  std::filesystem::path locked_;
  std::filesystem::path path_;
  std::shared_ptr<Descriptor> lock_;
  std::shared_ptr<Descriptor> file_;
};

}  // namespace onnxquant
