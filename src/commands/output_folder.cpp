#include "commands/output_folder.h"

#include <xxhash.h>

#include <charconv>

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
  // A mapped file is given up piece by piece, since it may be larger than all else that the run holds.
  constexpr std::size_t at_once = std::size_t{16} << 20U;
  for (const Buffer& part : parts) {
    for (std::size_t first = 0; first < part.size(); first += at_once) {
      const Buffer piece = part.slice(first, std::min(at_once, part.size() - first));
      XXH3_64bits_update(state.get(), piece.bytes().data(), piece.size());
      release_if_mapped(piece);
    }
  }
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

std::string file_hash(const fs::path& path) {
  return fs::is_regular_file(path) ? content_hash(std::array{read_file(path)}) : "";
}

using Hashes = std::map<std::string, std::string>;

Hashes hashes_in(const Json& record, const char* key) {
  Hashes hashes;
  const Json files = record.value(key, Json::object());
  for (const auto& [name, hash] : files.items()) {
    if (hash.is_string() && stays_inside(name)) hashes[name] = hash;
  }
  return hashes;
}

std::string record_text(const std::string& source, const Hashes& written, const Hashes& identities,
                        const Hashes& pending = {}) {
  Json record = to_json(folder_header());
  record["source"] = source;
  record["files"] = written;
  if (!identities.empty()) record["replaces"] = identities;
  if (!pending.empty()) record["pending"] = pending;
  return to_text(record, 2);
}

// Returns the name of the graph that a graph or a sidecar belongs to, or an empty string for any other file.
std::string graph_of(const std::string& name) {
  const std::string extension = extension_of(name);
  const std::string text = lower_case(name);
  if (!lies_among_graphs(name)) return "";
  if (extension == ".onnx") return name;
  const bool is_sidecar = text.ends_with(".onnx.data") || text.ends_with(".onnx_data");
  return is_sidecar ? name.substr(0, name.size() - std::string_view(".data").size()) : "";
}

}  // namespace

SourceStamp stamp_of(std::span<const fs::path> graphs_and_sidecars) {
  SourceStamp stamp;
  for (const fs::path& file : graphs_and_sidecars) {
    stamp.hash = stable_hash(stamp.hash + file_hash(file));
    stamp.last_change = std::max(stamp.last_change, fs::last_write_time(file));
  }
  return stamp;
}

std::map<std::uint64_t, fs::path> results_by_source(const fs::path& folder) {
  if (!fs::exists(folder / folder_record_name))
    reject("'{}' is no output folder of quantize. Make one from a recording or an export folder, with -o FOLDER.",
           folder.string());
  std::map<std::uint64_t, fs::path> results;
  for (const auto& [name, text] : hashes_in(read_stored(folder / folder_record_name, folder_header()), "replaces")) {
    std::uint64_t identity = 0;
    std::from_chars(text.data(), text.data() + text.size(), identity, 16);
    if (!fs::is_regular_file(folder / name)) reject("'{}' is missing. Quantize again.", (folder / name).string());
    results[identity] = folder / name;
  }
  if (results.empty())
    reject("'{}' does not say which models it was made from. Quantize again, without --variants.", folder.string());
  return results;
}

OutputFolder::OutputFolder(fs::path root, bool overwrite) : root_(std::move(root)), overwrite_(overwrite) {
  with_context("--output", [&] { check_writable(root_ / folder_record_name); });
  if (!fs::exists(root_ / folder_record_name)) return;
  const Json record = read_stored(root_ / folder_record_name, folder_header());
  if (const Json source = record.value("source", Json()); source.is_string()) source_ = source;
  written_ = hashes_in(record, "files");
  pending_ = hashes_in(record, "pending");
  identities_ = hashes_in(record, "replaces");
}

std::string OutputFolder::name_of(const fs::path& path) const {
  return path.lexically_relative(root_).generic_string();
}

bool OutputFolder::has_written(const std::string& name, const std::string& hash) const {
  const auto lists_it = [&](const Hashes& hashes) { return hashes.contains(name) && hashes.at(name) == hash; };
  return lists_it(written_) || lists_it(pending_);
}

void OutputFolder::require_replaceable(const fs::path& path) const {
  if (!overwrite_) reject("--output: '{}' exists, and --no-overwrite is given.", path.string());
  if (has_written(name_of(path), file_hash(path))) return;
  reject("--output: '{}' {}, and would be lost. Remove it, or choose another folder.", path.string(),
         written_.contains(name_of(path)) ? "has changed since quantize wrote it" : "was not written by quantize");
}

void OutputFolder::check(const FileContent& file) const {
  if (!fs::exists(fs::symlink_status(file.path))) return;
  if (!overwrite_ || file_hash(file.path) != content_hash(file.parts)) require_replaceable(file.path);
}

OutputFolder::OtherModels OutputFolder::other_models(std::span<const fs::path> written,
                                                     const SourceStamp& source) const {
  std::set<std::string> replaced{""};
  for (const fs::path& path : written) replaced.insert(graph_of(name_of(path)));
  // A killed run may have left such a graph without the sidecar that belongs to it.
  std::set<std::string> torn;
  for (const auto& entry : pending_) torn.insert(graph_of(entry.first));

  OtherModels others;
  for (const auto& entry : written_) {
    const std::string graph = graph_of(entry.first);
    const fs::path path = root_ / entry.first;
    if (replaced.contains(graph) || !fs::exists(path)) continue;
    if (source_.empty() && source.last_change > fs::last_write_time(root_ / folder_record_name))
      reject("--output: '{}' is older than --model, and may have other weights. Remove it, or choose another folder.",
             path.string());
    const bool is_current = (source_.empty() || source_ == source.hash) && !torn.contains(graph);
    if (!is_current) require_replaceable(path);
    (is_current ? others.current : others.outdated).push_back(path);
  }
  return others;
}

void OutputFolder::replace(FolderUpdate& update, std::span<const FileContent> files, std::span<const fs::path> kept,
                           const SourceStamp& source, const std::function<void()>& before_commit) const {
  Hashes hashes;
  for (const fs::path& path : kept) hashes[name_of(path)] = written_.at(name_of(path));
  Hashes added;
  std::set<std::string> staying;
  for (const FileContent& file : files) {
    check(file);
    const std::string name = name_of(file.path);
    staying.insert(name);
    // A file that was there before us stays its owner's, although it has the same content.
    if (fs::exists(file.path) && !written_.contains(name) && !pending_.contains(name)) continue;
    hashes[name] = added[name] = content_hash(file.parts);
    update.add({name, file.parts, file.most_permissions});
  }
  // If the files are renamed one by one, this record comes first. With it, the next run knows each of them as ours.
  Hashes present = written_;
  for (const Hashes* earlier : {&written_, &pending_}) {
    for (const auto& [name, hash] : *earlier) {
      if (file_hash(root_ / name) != hash) continue;
      present[name] = hash;
      if (staying.contains(name) || hashes.contains(name)) continue;
      require_replaceable(root_ / name);
      update.remove(name);
      added[name] = hash;
    }
  }
  Hashes identities = source.identities;
  for (const auto& [name, identity] : identities_) {
    if (std::ranges::count(kept, root_ / name) > 0) identities[name] = identity;
  }
  update.add({folder_record_name, {Buffer::own(record_text(source.hash, hashes, identities))}});
  before_commit();
  update.commit(FileContent{folder_record_name, {Buffer::own(record_text(source_, present, {}, added))}});
}

}  // namespace onnxquant
