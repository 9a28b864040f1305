#include "data/sources/file_names.h"

#include <algorithm>
#include <ranges>

#include "base/formatting/text.h"
#include "data/sources/find_media.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Returns `name` behind all of the folders, behind all but the first, and so on down to the name alone.
std::vector<std::string> ends_of(const fs::path& folders, const std::string& name) {
  std::vector<std::string> ends{name};
  for (const fs::path& folder : std::views::reverse(std::vector(folders.begin(), folders.end())))
    ends.insert(ends.begin(), folder.string() + '/' + ends.front());
  return ends;
}

}  // namespace

FileNames::FileNames(const fs::path& data, fs::path table_folder)
    : data_(plain_path(fs::is_directory(data) ? data / "" : plain_path(data).parent_path())),
      table_folder_(std::move(table_folder)) {
  for (const fs::path& file : fs::is_directory(data) ? files_below(data) : std::vector{data}) {
    if (!is_sample_file(file) || extension_of(file) == ".parquet") continue;
    const fs::path full = plain_path(file);
    // A folder of input_0.pb and the like is one sample.
    for (const fs::path& sample : {full, extension_of(file) == ".pb" ? full.parent_path() : full}) {
      if (!files_.insert(sample).second) continue;
      for (const std::string& name :
           std::set{lower_case(sample.filename().string()), lower_case(sample.stem().string())}) {
        const std::vector<std::string> ends = ends_of(sample.lexically_relative(data_).parent_path(), name);
        by_path_.emplace(ends.front(), sample);
        for (const std::string& end : ends) by_end_.emplace(end, sample);
      }
    }
  }
}

FileNames::Found FileNames::find(std::string name) const {
  constexpr std::size_t longest_path = 1024;
  if (trim(name).empty() || name.size() > longest_path || name.find('\0') != std::string::npos) return {};
  std::ranges::replace(name, '\\', '/');
  const fs::path given = fs::path(trim(name)).lexically_normal();
  for (const fs::path& folder : {table_folder_, data_}) {
    if (const fs::path full = plain_path(folder / given); files_.contains(full)) return {{full}, 3};
  }
  // A name that leads to a file outside the data says nothing of a namesake inside it.
  if (std::error_code ignored; given.has_parent_path() && fs::is_regular_file(table_folder_ / given, ignored))
    return {};
  Found found;
  const std::string last = lower_case(given.filename().string());
  const std::vector<std::string> ends = ends_of(given.parent_path(), last);
  for (const std::string& end : ends) {
    // The whole name may lack the file's first folders. A part of it must be the file's whole path.
    const auto& files = &end == &ends.front() ? by_end_ : by_path_;
    for (auto entry = files.lower_bound(end); entry != files.end() && entry->first == end; ++entry) {
      found.files.push_back(entry->second);
      found.certainty = lower_case(entry->second.filename().string()) == last ? 2 : 1;
      if (found.files.size() > 1) return found;
    }
  }
  return found;
}

}  // namespace onnxquant
