#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

bool is_hidden(const fs::path& name) {
  return name.native().starts_with('.') || lower_case(name.native()) == "__macosx";
}

void collect(const fs::path& top, const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& files) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) fail("'{}' cannot be listed: {}.", folder.string(), error.message());
  const auto key = [](const fs::directory_entry& entry) { return lower_case(entry.path().filename().string()); };
  std::ranges::sort(entries);
  std::ranges::stable_sort(entries, natural_less, key);
  for (const fs::directory_entry& entry : entries) {
    if (is_hidden(entry.path().filename())) continue;
    if (!entry.is_directory(error)) {
      files.push_back(entry.path());
      continue;
    }
    const fs::path real = fs::canonical(entry, error);
    // Links to folders that are listed anyway are skipped. `..` counts as hidden, so links out of `top` are followed.
    const bool is_alias = entry.is_symlink(error) && std::ranges::none_of(real.lexically_relative(top), is_hidden);
    if (!is_alias && seen.insert(real).second) collect(top, entry.path(), seen, files);
  }
}

}  // namespace

std::vector<fs::path> files_below(const fs::path& folder) {
  std::error_code ignored;
  const fs::path top = fs::canonical(folder, ignored);
  std::set seen{top};
  std::vector<fs::path> files;
  collect(top, folder, seen, files);
  return files;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  const auto real = [](const fs::path& named) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(named), ignored);
  };
  const fs::path inside = real(path).lexically_relative(real(folder));
  return !inside.empty() && *inside.begin() != "..";
}

bool is_own_file_of(const fs::path& file, const fs::path& folder) {
  if (lies_within(file, folder)) return true;
  // The cache has blobs in <cache>/<repository>/blobs, and shared ones in <cache>/blobs.
  for (fs::path above = fs::weakly_canonical(fs::absolute(folder)); above.has_relative_path();
       above = above.parent_path()) {
    const fs::path repository = above.parent_path();
    if (above.filename() != "snapshots" || !repository.filename().native().starts_with("models--")) continue;
    if (lies_within(file, repository / "blobs") || lies_within(file, repository.parent_path() / "blobs")) return true;
  }
  return false;
}

}  // namespace onnxquant
