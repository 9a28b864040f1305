#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/os/interrupts.h"

namespace onnxquant {

class Descriptor;

/// An anonymous in-memory file, for a library that can only write to a path. It cannot be left behind on disk.
class ScratchFile {
 public:
  enum class Content { kept, discarded };

  explicit ScratchFile(Content content);

  /// Returns a path in /proc/self/fd, so all scratch files appear to be in one folder.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] int descriptor() const;

 private:
  std::shared_ptr<Descriptor> descriptor_;
};

/// A temporary folder, for a library that names its file by itself, or a program that needs a real file name.
/// Interrupts are deferred until it is removed. If the process is killed, the next run that makes one removes it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Removes the folder early, so that even a killed process leaves nothing behind. Whoever has the folder's only file
  /// open can still write to it, and the file can be read through the returned path.
  std::filesystem::path detach_file();

 private:
  std::optional<DeferredInterrupts> signals_{std::in_place};
  std::filesystem::path locked_;
  std::filesystem::path path_;
  std::shared_ptr<Descriptor> lock_;
  std::shared_ptr<Descriptor> file_;
};

}  // namespace onnxquant
