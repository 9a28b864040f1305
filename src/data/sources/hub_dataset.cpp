#include "data/sources/hub_dataset.h"

#include <cstring>
#include <fstream>
#include <set>

#include "base/formatting/text.h"
#include "base/os/atomic_write.h"
#include "base/os/scratch_file.h"
#include "data/hub/repository.h"
#include "data/sources/find_media.h"
#include "data/text/parquet.h"
#include "data/text/text_file.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

// A file of the Hub, of which only the parts that were asked for are downloaded. The others read as zeros.
class PartialCopy {
 public:
  PartialCopy(const Repository& repository, std::string name)
      : repository_(&repository), name_(std::move(name)), size_(repository.size_of(name_)) {
    // A Parquet file ends in its footer, the footer's length, and four letters.
    constexpr std::uint64_t ending = 8;
    if (size_ < 2 * ending) fail("'{}' is no Parquet file.", name_);
    fs::resize_file(path(), size_);
    download(size_ - ending, ending);
    std::uint32_t footer = 0;
    std::memcpy(&footer, read_file(path()).bytes().last(ending).data(), sizeof footer);
    if (footer > size_ - ending) fail("'{}' is no Parquet file.", name_);
    download(size_ - ending - footer, footer);
  }

  [[nodiscard]] fs::path path() const { return file_.path(); }

  void download(std::uint64_t first, std::uint64_t count) {
    if (is_whole_ || count == 0) return;
    std::ofstream copy(path(), std::ios::binary | std::ios::in);
    std::uint64_t start = size_;
    std::uint64_t end = 0;
    repository_->read_part(name_, first, count, [&](std::uint64_t offset, std::string_view bytes) {
      start = std::min(start, offset);
      end = offset + bytes.size();
      if (end > size_) fail("the server sends more of '{}' than it announced.", name_);
      copy.seekp(static_cast<std::streamoff>(offset)) << bytes;
    });
    if (!copy.flush() || end < first + count) fail("a part of '{}' did not arrive. Try again.", name_);
    is_whole_ = start == 0 && end == size_;
  }

 private:
  const Repository* repository_;
  std::string name_;
  std::uint64_t size_;
  ScratchFile file_{ScratchFile::Content::kept};
  bool is_whole_ = false;
};

Buffer parquet_excerpt(const Repository& repository, const Names& files, std::size_t rows, Log& log) {
  const ParquetReader reader;
  std::map<fs::path, PartialCopy> copies;
  std::vector<RowGroup> groups;
  for (std::size_t at = 0, held = 0; at < files.size() && held < rows; ++at) {
    const PartialCopy copy(repository, files[at]);
    copies.emplace(copy.path(), copy);
    for (const RowGroup& group : with_context(files[at], [&] { return reader.row_groups(copy.path()); }))
      held += groups.emplace_back(group).rows;
  }
  groups = spread_row_groups(std::move(groups), rows);
  if (groups.empty()) fail("'{}' holds no rows.", files.front());
  for (std::size_t at = 0; const RowGroup& group : groups) {
    log.progress("Downloading row groups", at++, groups.size());
    copies.at(group.file).download(group.first_byte, group.bytes);
  }
  log.progress("Downloading row groups", groups.size(), groups.size());
  return reader.excerpt(groups);
}

// The Hub tells a split by a word in the name of a file or of its folder.
bool is_in_split(const std::string& file, std::string_view split_name) {
  std::string words = lower_case(file);
  std::ranges::replace_if(words, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  return std::ranges::count(split(words, ' '), split_name) > 0;
}

Names one_split(const Names& files, HubSplit wanted) {
  std::vector<std::string_view> splits{"validation", "valid", "val", "dev", "test", "eval"};
  splits.insert(wanted == HubSplit::training ? splits.begin() : splits.end(), "train");
  for (const std::string_view name : splits) {
    Names chosen;
    std::ranges::copy_if(files, std::back_inserter(chosen), [&](const auto& file) { return is_in_split(file, name); });
    if (!chosen.empty()) return chosen;
  }
  return files;
}

// Returns the files of the first kind that there is: Parquet, single samples, or text.
Names files_of_one_kind(const Names& all, const std::string& folder) {
  const auto is_table = [](const fs::path& file) { return extension_of(file) == ".parquet"; };
  std::array<Names, 3> kinds;
  for (const std::string& file : all) {
    if (file.starts_with('.') || (!folder.empty() && !file.starts_with(folder + '/'))) continue;
    if (is_table(file) || is_sample_file(file)) {
      kinds.at(is_table(file) ? 0 : 1).push_back(file);
    } else if (is_text_file(file)) {
      kinds[2].push_back(file);
    }
  }
  // A few images beside a table of text only illustrate the data set's page.
  constexpr std::size_t illustrations = 3;
  if (!kinds[2].empty() && kinds[1].size() <= illustrations && kinds[2].front().find("metadata") == std::string::npos)
    kinds[1].clear();
  const auto* found = std::ranges::find_if_not(kinds, &Names::empty);
  return found == kinds.end() ? Names{} : *found;
}

fs::path fetch_whole(Repository& repository, const std::string& file) {
  const auto path = repository.fetch(file);
  if (!path) reject("'{}' does not exist in the data set, or in what is cached of it.", file);
  return *path;
}

fs::path fetch_samples(Repository& repository, const Names& files, std::size_t rows, const fs::path& folder) {
  const std::size_t count = std::min(files.size(), rows);
  for (std::size_t at = 0; at < count; ++at) {
    const std::string& file = files[at * files.size() / count];
    // Tensors are only looked for at the top of a folder.
    const fs::path copy = folder / (extension_of(file).starts_with(".np") ? fs::path(file).filename() : fs::path(file));
    if (!fs::exists(copy))
      write_atomically(std::array{FileContent{copy, {read_file(fetch_whole(repository, file))}}}, Leftovers::left);
  }
  return folder;
}

fs::path fetch_files(Repository& repository, const HubName& name, const Names& files, const fs::path& excerpt,
                     std::size_t rows, Log& log) {
  fs::path table = excerpt / "rows.parquet";
  if (fs::exists(table)) return table;
  if (files.empty())
    reject("it does not exist{}, or holds no Parquet, text, tensors, images or recordings.",
           repository.is_offline() ? " in the cache" : "");
  if (extension_of(files.front()) != ".parquet" && is_sample_file(files.front())) {
    return files.size() == 1 ? fetch_whole(repository, files.front()) : fetch_samples(repository, files, rows, excerpt);
  }
  std::set<std::string> folders;
  for (const fs::path file : files) folders.insert(file.parent_path());
  if (folders.size() > 1) {
    reject("it has several subsets: {}. Name one, as in hf://datasets/{}/{}.",
           quoted_list(Names(folders.begin(), folders.end())), name.repository, *folders.rbegin());
  }
  log.step("Reading {} of '{}'", quoted_list(files, 1), name.repository);
  if (extension_of(files.front()) != ".parquet" || repository.is_offline()) {
    if (files.size() > 1)
      log.warn("Only '{}' is read, of the {} in that split.", files.front(), counted(files.size(), "file"));
    return fetch_whole(repository, files.front());
  }
  write_atomically(std::array{FileContent{table, {parquet_excerpt(repository, files, rows, log)}}});
  return table;
}

HubData fetch_named(const HubName& name, HubSplit split, std::size_t rows, Log& log) {
  Repository repository(name, log);
  const bool is_table = extension_of(name.file) == ".parquet";
  if (!is_table && (is_text_file(name.file) || is_sample_file(name.file))) return {fetch_whole(repository, name.file)};
  const Names all = repository.files();
  const Names files = is_table ? Names(static_cast<std::size_t>(std::ranges::count(all, name.file)), name.file)
                               : one_split(files_of_one_kind(all, name.file), split);
  const fs::path excerpt =
      repository.excerpts() / stable_hash(fmt::format("{} {} {}", name.file, static_cast<int>(split), rows));
  HubData data{fetch_files(repository, name, files, excerpt, rows, log)};
  for (const std::string& file : files) data.files.push_back(name.repository + '/' + file);
  return data;
}

}  // namespace

HubData fetch_dataset(const fs::path& name, HubSplit split, std::size_t rows, Log& log) {
  const auto parsed = parse_hub_name(name.string());
  if (!parsed) reject("'{}' is not of the form hf://datasets/OWNER/REPO[@REVISION][/FILE].", name.string());
  return with_context(name.string(), [&] { return fetch_named(*parsed, split, rows, log); });
}

}  // namespace onnxquant
