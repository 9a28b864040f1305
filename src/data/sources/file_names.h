#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace onnxquant {

/// Makes a path absolute and removes `.` and `..`, so that equal paths compare equal.
inline std::filesystem::path plain_path(const std::filesystem::path& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

/// Finds the samples that the cells of a table name. A name may be relative to the table's folder or to the data, lack
/// its first folders or its extension, or start with the folders in which the data once lay.
class FileNames {
 public:
  FileNames(const std::filesystem::path& data, std::filesystem::path table_folder);

  struct Found {
    std::vector<std::filesystem::path> files;  ///< Two of them mean that the name is ambiguous.
    /// How much of the path the name gives: 3 for all of it, 2 for its end, and 1 for that without the extension.
    int certainty = 0;
  };
  [[nodiscard]] Found find(std::string name) const;

  [[nodiscard]] bool is_empty() const { return files_.empty(); }

 private:
  std::filesystem::path data_;
  std::filesystem::path table_folder_;
  std::set<std::filesystem::path> files_;
  // Each file is listed with and without its extension: by its whole path in the data, and by every end of that path.
  std::multimap<std::string, std::filesystem::path> by_path_;
  std::multimap<std::string, std::filesystem::path> by_end_;
};

}  // namespace onnxquant
