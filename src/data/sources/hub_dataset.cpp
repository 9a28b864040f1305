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
using Sizes = std::map<std::string, std::uint64_t>;

// A split's shards are often sorted by label, so its rows are taken from up to this many places.
constexpr std::size_t places = 32;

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

Names spread_files(const Names& files, std::size_t most) {
  Names chosen(std::min(files.size(), most));
  for (std::size_t at = 0; at < chosen.size(); ++at) chosen[at] = files[at * files.size() / chosen.size()];
  return chosen;
}

fs::path fetch_whole(Repository& repository, const std::string& file) {
  const auto path = repository.fetch(file);
  if (!path) reject("'{}' does not exist in the data set, or in what is cached of it.", file);
  return *path;
}

Buffer parquet_excerpt(Repository& repository, const Names& files, std::size_t rows, Log& log) {
  const ParquetReader reader;
  std::map<fs::path, PartialCopy> copies;
  std::map<std::string, std::vector<RowGroup>> by_file;
  std::size_t held = 0;
  for (std::size_t count = places; held < rows && by_file.size() < files.size(); count *= 2) {
    for (const std::string& file : spread_files(files, count)) {
      if (by_file.contains(file)) continue;
      fs::path path = repository.snapshot() / file;
      if (!fs::exists(path)) {
        const PartialCopy copy(repository, file);
        path = copies.emplace(copy.path(), copy).first->first;
      }
      by_file[file] = with_context(file, [&] { return reader.row_groups(path); });
      for (const RowGroup& group : by_file[file]) held += group.rows;
    }
  }
  std::vector<RowGroup> groups;
  for (const auto& [file, own] : by_file) groups.insert(groups.end(), own.begin(), own.end());
  groups = spread_row_groups(std::move(groups), rows, std::min(places, rows));
  if (groups.empty()) fail("'{}' holds no rows.", files.front());
  for (std::size_t at = 0; const RowGroup& group : groups) {
    log.progress("Downloading row groups", at++, groups.size());
    if (copies.contains(group.file)) copies.at(group.file).download(group.first_byte, group.bytes);
  }
  log.progress("Downloading row groups", groups.size(), groups.size());
  return reader.excerpt(groups, rows);
}

// Files of text can only be read whole. Tables that are joined repeat their header, which their reader drops.
std::string joined_texts(Repository& repository, const Names& files, const Sizes& sizes, Log& log) {
  constexpr std::uint64_t most_bytes = std::uint64_t{256} << 20U;
  std::uint64_t bytes = 1;
  for (const std::string& file : files) bytes += sizes.at(file);
  const Names chosen = spread_files(files, std::clamp<std::size_t>(most_bytes * files.size() / bytes, 1, 8 * places));
  if (chosen.size() < files.size())
    log.warn("The split is large, so {} of its {} are read, at even intervals.", chosen.size(),
             counted(files.size(), "file"));
  std::string text;
  for (const std::string& file : chosen)
    text += with_context(file, [&] { return read_text(fetch_whole(repository, file)); }) + '\n';
  return text;
}

// Returns the files of the first kind that there is: Parquet, single samples, or text.
Names files_of_one_kind(const Names& all) {
  const auto is_table = [](const fs::path& file) { return extension_of(file) == ".parquet"; };
  std::array<Names, 3> kinds;
  for (const std::string& file : all) {
    if (file.starts_with('.')) continue;
    if (is_table(file) && fs::path(file).stem() == "metadata") continue;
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

void require_one_subset(const Names& files, const HubName& name) {
  std::set<std::string> folders;
  for (const std::string& file : files) folders.insert(folder_of_subset(file));
  if (folders.size() > 1) {
    reject("it has several subsets: {}. Name one, as in hf://datasets/{}/{}.",
           quoted_list(Names(folders.begin(), folders.end())), name.repository, *folders.rbegin());
  }
}

// Returns the splits of the subset that the card has under the path's name, or else of its default one.
std::optional<std::vector<SplitFiles>> splits_by_card(Repository& repository, const HubName& name, const Names& all) {
  const auto is_inside = [&](const std::string& file) { return file.starts_with(name.file + '/'); };
  const auto card = std::ranges::count(all, "README.md") > 0 ? repository.fetch("README.md") : std::nullopt;
  if (!card) return std::nullopt;
  std::vector<Subset> subsets;
  try {
    subsets = subsets_in_card(read_text(*card), all);
  } catch (const Error&) {
    if (std::ranges::none_of(all, is_inside)) throw;
  }
  Names names;
  for (const Subset& subset : subsets) {
    if (name.file.empty() ? subset.is_default : subset.name == name.file) return subset.splits;
    names.push_back(subset.name);
  }
  if (names.empty() || !name.file.empty()) return std::nullopt;
  reject("it has several subsets, and no default: {}. Name one, as in hf://datasets/{}/{}.", quoted_list(names),
         name.repository, names.front());
}

Names files_of_split(Repository& repository, const HubName& name, const Sizes& sizes, HubSplit wanted, Log& log) {
  if (sizes.contains(name.file)) return files_of_one_kind({name.file});
  Names all;
  for (const auto& [file, size] : sizes) all.push_back(file);
  const auto declared = splits_by_card(repository, name, all);
  std::erase_if(all, [&](const std::string& file) { return !name.file.empty() && !file.starts_with(name.file + '/'); });
  const std::vector<SplitFiles> splits = declared ? *declared : splits_by_names(files_of_one_kind(all));
  if (splits.empty()) return {};
  const SplitFiles& chosen = preferred_split(splits, wanted);
  log.step("Reading the split '{}' of '{}'", chosen.name, name.repository);
  Names files = files_of_one_kind(chosen.files);
  if (!declared && !files.empty() && is_text_file(files.front())) require_one_subset(files, name);
  return files;
}

fs::path fetch_samples(Repository& repository, const Names& files, std::size_t rows, const fs::path& folder) {
  for (const std::string& file : spread_files(files, rows)) {
    if (!fs::exists(folder / file))
      write_atomically(std::array{FileContent{folder / file, {read_file(fetch_whole(repository, file))}}},
                       Leftovers::left);
  }
  return folder;
}

fs::path fetch_files(Repository& repository, Names files, const Sizes& sizes, const fs::path& excerpt, std::size_t rows,
                     Log& log) {
  fs::path table = excerpt / "rows.parquet";
  if (fs::exists(table)) return table;
  if (files.empty())
    reject("it does not exist{}, or holds no Parquet, text, tensors, images or recordings.",
           repository.is_offline() ? " in the cache" : "");
  const std::string extension = extension_of(files.front());
  if (extension == ".parquet") {
    write_atomically(std::array{FileContent{table, {parquet_excerpt(repository, files, rows, log)}}});
    return table;
  }
  if (files.size() == 1) return fetch_whole(repository, files.front());
  if (is_sample_file(files.front())) return fetch_samples(repository, files, rows, excerpt);
  // A data set may offer the same rows in several formats.
  std::ranges::stable_partition(files, [](const std::string& file) { return extension_of(file) != ".txt"; });
  table.replace_extension(extension_of(files.front()));
  std::erase_if(files, [&](const std::string& file) { return extension_of(file) != table.extension(); });
  if (!fs::exists(table)) write_file(table, joined_texts(repository, files, sizes, log));
  return table;
}

HubData fetch_named(const HubName& name, HubSplit split, std::size_t rows, Log& log) {
  Repository repository(name, log);
  const bool is_table = extension_of(name.file) == ".parquet";
  // A path without an extension is a folder of the data set, whatever a local folder of that name holds.
  const bool is_file = fs::path(name.file).has_extension() && (is_text_file(name.file) || is_sample_file(name.file));
  if (is_file && !is_table) return {fetch_whole(repository, name.file)};
  const Sizes sizes = repository.files();
  const Names files = files_of_split(repository, name, sizes, split, log);
  const fs::path excerpt =
      repository.excerpts() / stable_hash(fmt::format("{} rows of {} {}", rows, name.file, static_cast<int>(split)));
  HubData data{fetch_files(repository, files, sizes, excerpt, rows, log)};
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
