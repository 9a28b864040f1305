#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace onnxquant {

/// Returns the folder that $HF_HOME names, or its default.
std::filesystem::path hub_home();

/// Whether a name from a user or a server is relative, and stays inside the folder that it is put in.
bool stays_inside(const std::string& name);

/// One repository in the Hugging Face Hub's cache layout, which other clients share. Files are in `blobs/<hash>`, links
/// to them are in `snapshots/<commit>/`, and the commit of each revision is in `refs/`.
class HubCache {
 public:
  /// `kind` is `models` or `datasets`.
  HubCache(const std::string& kind, const std::string& repository);

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const {
    return folder_ / "snapshots" / commit;
  }
  /// Returns a folder of our own, for parts of the commit's files.
  [[nodiscard]] std::filesystem::path excerpts(const std::string& commit) const {
    return hub_home() / "assets" / "onnxquant" / folder_.filename() / commit;
  }

  [[nodiscard]] std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  [[nodiscard]] std::filesystem::path lock(const std::string& hash) const;
  [[nodiscard]] std::optional<std::string> commit_of(const std::string& revision) const;
  [[nodiscard]] std::optional<std::filesystem::path> find(const std::string& commit, const std::string& file) const;
  [[nodiscard]] bool is_known_absent(const std::string& commit, const std::string& file) const;
  [[nodiscard]] std::vector<std::string> files(const std::string& commit) const;

  void set_commit(const std::string& revision, const std::string& commit) const;
  void note_absent(const std::string& commit, const std::string& file) const;
  /// Links `file` in the commit's snapshot to the blob `hash`, and returns the path of the link. Without
  /// symbolic links, it is a copy.
  [[nodiscard]] std::filesystem::path link(const std::string& commit, const std::string& file,
                                           const std::string& hash) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace onnxquant
