#include "support/files_below.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

void collect(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& files) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) fail("'{}' cannot be listed: {}.", folder.string(), error.message());
  const auto key = [](const fs::directory_entry& entry) { return lower_case(entry.path().filename().string()); };
  std::ranges::sort(entries);
  std::ranges::stable_sort(entries, natural_less, key);
  for (const fs::directory_entry& entry : entries) {
    if (key(entry).starts_with('.') || key(entry) == "__macosx") continue;
    if (!entry.is_directory(error)) {
      files.push_back(entry.path());
    } else if (seen.insert(fs::canonical(entry, error)).second) {
      collect(entry.path(), seen, files);
    }
  }
}

}  // namespace

std::vector<fs::path> files_below(const fs::path& folder, const fs::path& skipped) {
  std::error_code ignored;
  std::set seen{fs::canonical(folder, ignored), fs::canonical(skipped, ignored)};
  std::vector<fs::path> files;
  collect(folder, seen, files);
  return files;
}

}  // namespace onnxquant
