#include "commands/output_folder.h"

#include <xxhash.h>

#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/os/system.h"
#include "data/hub/hub_cache.h"
#include "data/sources/export_folder.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

StoredHeader folder_header() { return {.format = "onnxquant-folder", .version = 1}; }

std::string content_hash(std::span<const Buffer> parts) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(state.get());
  for (const Buffer& part : parts) {
    XXH3_64bits_update(state.get(), part.bytes().data(), part.size());
    release_if_mapped(part);
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

std::string file_hash(const fs::path& path) {
  return fs::is_regular_file(path) ? content_hash(std::array{read_file(path)}) : "";
}

}  // namespace

OutputFolder::OutputFolder(fs::path root, bool overwrite) : root_(std::move(root)), overwrite_(overwrite) {
  with_context("--output", [&] { check_writable(root_ / folder_record_name); });
  if (!fs::exists(root_ / folder_record_name)) return;
  const Json files = read_stored(root_ / folder_record_name, folder_header()).value("files", Json::object());
  for (const auto& [name, hash] : files.items()) {
    if (hash.is_string() && stays_inside(name)) written_[name] = hash;
  }
}

std::string OutputFolder::name_of(const fs::path& path) const {
  return path.lexically_relative(root_).generic_string();
}

void OutputFolder::check(const FileContent& file) const {
  if (!fs::exists(fs::symlink_status(file.path))) return;
  if (!overwrite_) reject("--output: '{}' exists, and --no-overwrite is given.", file.path.string());
  const std::string present = file_hash(file.path);
  const auto earlier = written_.find(name_of(file.path));
  if ((earlier != written_.end() && earlier->second == present) || present == content_hash(file.parts)) return;
  reject("--output: '{}' {}, and would be lost. Remove it, or choose another folder.", file.path.string(),
         earlier == written_.end() ? "was not written by quantize" : "has changed since quantize wrote it");
}

std::vector<fs::path> OutputFolder::keep_other_models(std::span<const FileContent> models) {
  std::vector<fs::path> paths;
  for (const auto& entry : written_) {
    const std::string& name = entry.first;
    const auto replaces_it = [&](const FileContent& model) { return name.starts_with(name_of(model.path)); };
    if (!extension_of(name).starts_with(".onnx") || std::ranges::any_of(models, replaces_it)) continue;
    kept_.insert(entry);
    paths.push_back(root_ / name);
  }
  return paths;
}

std::vector<FileContent> OutputFolder::with_record(std::vector<FileContent> files) const {
  Json record = to_json(folder_header());
  for (const auto& [name, hash] : kept_) record["files"][name] = hash;
  for (const FileContent& file : files) {
    check(file);
    // A file that was there before us stays its owner's, although it has the same content.
    if (written_.contains(name_of(file.path)) || !fs::exists(file.path))
      record["files"][name_of(file.path)] = content_hash(file.parts);
  }
  files.insert(files.begin(), {.path = root_ / folder_record_name, .parts = {Buffer::own(to_text(record, 2))}});
  return files;
}

void OutputFolder::remove_stale(std::span<const FileContent> files) const {
  std::map<std::string, std::string> stale = written_;
  for (const FileContent& file : files) stale.erase(name_of(file.path));
  for (const auto& [name, hash] : stale) {
    if (!kept_.contains(name) && file_hash(root_ / name) == hash) fs::remove(root_ / name);
  }
}

}  // namespace onnxquant
