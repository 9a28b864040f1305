#include "data/hub/splits.h"

#include <fnmatch.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <map>

#include "base/error.h"
#include "base/formatting/text.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Returns the split that a word in `name` stands for, or an empty string.
std::string split_named_in(std::string_view name) {
  static const std::map<std::string, std::string> splits{
      {"train", "train"},      {"training", "train"}, {"validation", "validation"},
      {"valid", "validation"}, {"dev", "validation"}, {"val", "validation"},
      {"test", "test"},        {"testing", "test"},   {"eval", "test"},
      {"evaluation", "test"}};
  std::string words = lower_case(name);
  std::ranges::replace_if(
      words, [](char c) { return std::string_view("-._/=0123456789").find(c) != std::string_view::npos; }, ' ');
  for (const std::string& word : split(words, ' ')) {
    if (splits.contains(word)) return splits.at(word);
  }
  return "";
}

bool matches_glob(const std::string& pattern, const std::string& file) {
  const std::size_t any_folders = pattern.find("**");
  if (any_folders == std::string::npos) return ::fnmatch(pattern.c_str(), file.c_str(), FNM_PATHNAME) == 0;
  // `**/` also stands for no folder at all.
  const bool may_vanish = pattern.compare(any_folders, 3, "**/") == 0;
  return ::fnmatch(pattern.c_str(), file.c_str(), 0) == 0 ||
         (may_vanish && matches_glob(std::string(pattern).erase(any_folders, 3), file));
}

// A shard is named as in data/train_sft-00000-of-00003.parquet.
std::string split_of_shard(const std::string& file) {
  constexpr const char* ending = "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*";
  if (!matches_glob(std::string("data/*") + ending, file)) return "";
  const std::string name = fs::path(file).filename();
  return name.substr(0, name.rfind('-', name.rfind("-of-") - 1));
}

// `patterns` is one glob or a list of them.
std::vector<std::string> files_matching(const YAML::Node& patterns, const fs::path& folder,
                                        std::span<const std::string> files) {
  std::vector<std::string> globs =
      patterns.IsScalar() ? std::vector{patterns.as<std::string>()} : patterns.as<std::vector<std::string>>();
  for (std::string& glob : globs) glob = (folder / glob).lexically_normal();
  std::vector<std::string> matched;
  std::ranges::copy_if(files, std::back_inserter(matched), [&](const std::string& file) {
    return std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, file); });
  });
  return matched;
}

std::vector<SplitFiles> splits_of_config(const YAML::Node& config, std::span<const std::string> files) {
  const fs::path folder = config["data_dir"].as<std::string>("");
  const YAML::Node declared = config["data_files"];
  if (!declared) return splits_by_names(files_matching(YAML::Node("**"), folder, files));
  std::vector<SplitFiles> splits;
  if (declared.IsMap()) {
    for (const auto& entry : declared)
      splits.push_back({entry.first.as<std::string>(), files_matching(entry.second, folder, files)});
  } else if (declared.IsSequence() && declared.size() > 0 && declared[0].IsMap()) {
    for (const YAML::Node& entry : declared)
      splits.push_back({entry["split"].as<std::string>(), files_matching(entry["path"], folder, files)});
  } else {
    splits.push_back({"train", files_matching(declared, folder, files)});
  }
  std::erase_if(splits, [](const SplitFiles& found) { return found.files.empty(); });
  return splits;
}

// Returns the lines between the two lines of `---` at the top.
std::string header_of(std::string_view card) {
  const std::vector<std::string_view> lines = lines_of(trim(card));
  if (lines.empty() || trim(lines.front()) != "---") return "";
  std::string header;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    if (line.starts_with("---")) return header;
    header.append(line).append("\n");
  }
  return "";
}

}  // namespace

std::vector<SplitFiles> splits_by_names(std::span<const std::string> files) {
  const std::array<std::function<std::string(const std::string&)>, 4> rules{
      split_of_shard, [](const fs::path& file) { return split_named_in(file.parent_path().string()); },
      [](const fs::path& file) { return split_named_in(file.filename().string()); },
      [](const std::string& /*file*/) { return "train"; }};
  std::vector<SplitFiles> splits;
  for (const auto& rule : rules) {
    std::map<std::string, std::vector<std::string>> by_split;
    for (const std::string& file : files) by_split[rule(file)].push_back(file);
    by_split.erase("");
    for (auto& [name, own] : by_split) splits.push_back({name, std::move(own)});
    if (!splits.empty()) break;
  }
  return splits;
}

std::vector<Subset> subsets_in_card(std::string_view card, std::span<const std::string> files) try {
  const YAML::Node header = YAML::Load(header_of(card));
  std::vector<Subset> subsets;
  if (!header.IsMap() || !header["configs"]) return subsets;
  for (const YAML::Node& config : header["configs"]) {
    // Old cards list only the names of their subsets.
    if (!config.IsMap()) continue;
    const auto name = config["config_name"].as<std::string>("default");
    subsets.push_back({name, name == "default" || config["default"].as<bool>(false), splits_of_config(config, files)});
  }
  if (subsets.size() == 1) subsets.front().is_default = true;
  return subsets;
} catch (const YAML::Exception& error) {
  fail("the header of its README.md cannot be read: {:.200}. Name a folder or a file of the data set.", error.what());
}

const SplitFiles& preferred_split(std::span<const SplitFiles> splits, HubSplit wanted) {
  using Order = std::array<std::string_view, 4>;
  const Order order = wanted == HubSplit::training ? Order{"train", "", "validation", "test"}
                                                   : Order{"validation", "test", "", "train"};
  // Of train and train_extra, the plain name comes first.
  return *std::ranges::min_element(splits, {}, [&](const SplitFiles& own) {
    const std::string kind = split_named_in(own.name);
    return std::pair(std::ranges::find(order, kind) - order.begin(), own.name != kind);
  });
}

std::string folder_of_subset(const std::string& file) {
  fs::path folder;
  for (const fs::path& part : fs::path(file).parent_path()) {
    if (!split_named_in(part.string()).empty() || part.native().find('=') != std::string::npos) break;
    folder /= part;
  }
  return folder;
}

}  // namespace onnxquant
