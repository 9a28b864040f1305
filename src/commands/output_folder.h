#pragma once

#include <map>

#include "base/os/folder_update.h"

namespace onnxquant {

/// Identifies the float graphs that a folder's models are made from.
struct SourceStamp {
  std::string hash;
  std::filesystem::file_time_type last_change = std::filesystem::file_time_type::min();
  /// For each result, by its name in the folder, the identity of the file that it may replace in an application.
  std::map<std::string, std::string> identities;
};

/// Returns the results that a folder's record lists, by the identity of their sources. It is a usage error if it has
/// none.
std::map<std::uint64_t, std::filesystem::path> results_by_source(const std::filesystem::path& folder);

SourceStamp stamp_of(std::span<const std::filesystem::path> graphs_and_sidecars);

/// A folder that receives a quantized export. A hidden record lists what we have written into it, with hashes. Only
/// those files are ever replaced or removed, and only as long as nobody has changed them.
class OutputFolder {
 public:
  /// Reads the record.
  OutputFolder(std::filesystem::path root, bool overwrite);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  /// Throws a usage error if writing a file would lose something. A file that already has this content may stay.
  void check(const FileContent& file) const;

  /// The models and sidecars of earlier runs that this run does not write.
  struct OtherModels {
    std::vector<std::filesystem::path> current;
    std::vector<std::filesystem::path> outdated;  ///< They are made from other weights, and so must go.
  };
  /// Throws a usage error if an outdated one may not be removed, or if it cannot be told whether one is outdated.
  [[nodiscard]] OtherModels other_models(std::span<const std::filesystem::path> written,
                                         const SourceStamp& source) const;

  /// Makes the folder hold `files` and `kept`, in place of all that earlier runs wrote. `update` must have begun before
  /// the record was read. `before_commit` is called once nothing but the last step is left.
  void replace(FolderUpdate& update, std::span<const FileContent> files, std::span<const std::filesystem::path> kept,
               const SourceStamp& source, const std::function<void()>& before_commit) const;

 private:
  using Hashes = std::map<std::string, std::string>;

  [[nodiscard]] std::string name_of(const std::filesystem::path& path) const;
  [[nodiscard]] bool has_written(const std::string& name, const std::string& hash) const;
  void require_replaceable(const std::filesystem::path& path) const;

  std::filesystem::path root_;
  bool overwrite_;
  std::string source_;  // It is empty if the record does not say.
  Hashes written_;
  Hashes identities_;
  Hashes pending_;  // What a run was about to write when it was killed.
};

}  // namespace onnxquant
