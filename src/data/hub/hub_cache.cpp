#include "data/hub/hub_cache.h"

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/atomic_write.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

fs::path folder_in(const char* variable, const fs::path& fallback) {
  const std::string value = environment_variable(variable);
  if (value.starts_with("~/")) return fs::path(environment_variable("HOME")) / value.substr(2);
  return value.empty() ? fallback : fs::path(value);
}

}  // namespace

fs::path hub_home() {
  return folder_in("HF_HOME",
                   folder_in("XDG_CACHE_HOME", fs::path(environment_variable("HOME")) / ".cache") / "huggingface");
}

bool stays_inside(const std::string& name) {
  return std::ranges::none_of(split(name, '/'),
                              [](const std::string& part) { return part.empty() || part == "." || part == ".."; });
}

HubCache::HubCache(const std::string& kind, const std::string& repository) {
  std::string name = kind;
  for (const std::string& part : split(repository, '/')) name += "--" + part;
  folder_ = fs::absolute(folder_in("HF_HUB_CACHE", folder_in("HUGGINGFACE_HUB_CACHE", hub_home() / "hub"))) / name;
}

fs::path HubCache::lock(const std::string& hash) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (hash + ".lock");
}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  const fs::path reference = folder_ / "refs" / revision;
  if (fs::is_regular_file(reference)) return std::string(trim(read_file(reference).text()));
  return fs::is_directory(folder_ / "snapshots" / revision) ? std::optional(revision) : std::nullopt;
}

std::optional<fs::path> HubCache::find(const std::string& commit, const std::string& file) const {
  const fs::path path = folder_ / "snapshots" / commit / file;
  return fs::is_regular_file(path) ? std::optional(path) : std::nullopt;
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

std::vector<std::string> HubCache::files(const std::string& commit) const {
  const fs::path snapshot = folder_ / "snapshots" / commit;
  std::vector<std::string> names;
  if (!fs::is_directory(snapshot)) return names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(snapshot).string());
  }
  std::ranges::sort(names);
  return names;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (revision != commit && commit_of(revision) != commit) write_file(folder_ / "refs" / revision, commit);
}

void HubCache::note_absent(const std::string& commit, const std::string& file) const {
  if (!is_known_absent(commit, file)) write_file(folder_ / ".no_exist" / commit / file, "");
}

fs::path HubCache::link(const std::string& commit, const std::string& file, const std::string& hash) const {
  fs::path path = folder_ / "snapshots" / commit / file;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  // Another run may make the same link at the same time, so only the result counts.
  if (!fs::exists(path, error)) fs::remove(path, error);
  fs::create_symlink(blob(hash).lexically_relative(path.parent_path()), path, error);
  if (!fs::is_regular_file(path)) write_atomically(std::array{FileContent{path, {read_file(blob(hash))}}});
  return path;
}

}  // namespace onnxquant
