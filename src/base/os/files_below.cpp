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

}  // namespace onnxquant
