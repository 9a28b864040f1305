#include "data/sources/file_names.h"

#include <algorithm>

#include "base/formatting/text.h"
#include "data/sources/find_media.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Whether the folders of one path are the last folders of the other.
bool folders_agree(const fs::path& left, const fs::path& right) {
  const std::string first = '/' + left.parent_path().generic_string();
  const std::string second = '/' + right.parent_path().generic_string();
  return first == "/" || second == "/" || first.ends_with(second) || second.ends_with(first);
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
           std::set{lower_case(sample.filename().string()), lower_case(sample.stem().string())})
        by_name_.emplace(name, sample);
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
  for (auto [entry, end] = by_name_.equal_range(last); entry != end; ++entry) {
    if (!folders_agree(given, entry->second.lexically_relative(data_))) continue;
    found.files.push_back(entry->second);
    found.certainty = lower_case(entry->second.filename().string()) == last ? 2 : 1;
  }
  return found;
}

}  // namespace onnxquant
