#pragma once

#include <memory>
#include <optional>
#include <set>

#include "base/os/atomic_write.h"
#include "base/os/interrupts.h"

namespace onnxquant {

class Descriptor;

/// Changes many files of a folder in one step, so that even a killed process leaves the old folder or the new one.
/// Files that it is not told of stay as they are. Nothing changes before `commit`.
class FolderUpdate {
 public:
  /// Waits until no other process updates `root`. If that does not exist yet, it gets no more than `most_permissions`.
  explicit FolderUpdate(const std::filesystem::path& root,
                        std::filesystem::perms most_permissions = std::filesystem::perms::all);
  FolderUpdate(const FolderUpdate&) = delete;
  FolderUpdate& operator=(const FolderUpdate&) = delete;
  ~FolderUpdate();

  // The paths of these two are relative to the root.
  void add(const FileContent& file);
  void remove(const std::filesystem::path& name) { removed_.insert(name); }

  /// Some folders cannot be swapped, such as a mount point or one on NFS. Then it first writes `journal`, if there is
  /// one, then removes files, and renames the new ones one by one, in the order in which they were added.
  void commit(const std::optional<FileContent>& journal = {});

 private:
  void lock_workshop();
  void stage(const FileContent& file, const std::filesystem::path& staged) const;
  [[nodiscard]] bool make_twin() const;
  void apply_to(const std::filesystem::path& folder) const;

  DeferredInterrupts signals_;
  std::filesystem::path root_;
  std::filesystem::path workshop_;  // A hidden folder, which all runs for this root share, and whose lock they take.
  std::filesystem::path own_;       // This run's folder in the workshop.
  std::unique_ptr<Descriptor> lock_;
  std::vector<std::filesystem::path> added_;
  std::set<std::filesystem::path> removed_;
};

}  // namespace onnxquant
