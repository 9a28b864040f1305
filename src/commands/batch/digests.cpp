#include "commands/batch/digests.h"

#include <xxhash.h>

#include "base/os/process.h"
#include "base/os/system.h"
#include "commands/batch/entries.h"
#include "commands/files.h"
#include "commands/options/option_table.h"
#include "data/hub/hub_cache.h"
#include "data/sources/export_folder.h"
#include "data/sources/find_media.h"
#include "report/printing/outline.h"
#include "report/report_file.h"
#include "runtime/ort/library.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Buffer regular_file(const fs::path& path) {
  if (!fs::exists(path)) fail("'{}' does not exist.", path.string());
  if (fs::is_directory(path)) fail("'{}' is a folder, and no file.", path.string());
  if (!fs::is_regular_file(path)) fail("'{}' is no regular file, and a batch reads its inputs twice.", path.string());
  return read_file(path);
}

void add(Digest& sum, std::string_view label, const Buffer& bytes) {
  sum.hash = hash_of(fmt::format("{} {} {}", sum.hash, label, hash_of(bytes.text())));
  sum.bytes += bytes.size();
}

// Hashes a model and its sidecars without parsing the weights. If it is not a model, the main job reports that.
Digest digest_of_model(const ModelFile& file) {
  const Buffer bytes = regular_file(file.path);
  Digest sum;
  add(sum, "", bytes);
  const auto skimmed = skim(bytes.text());
  if (!skimmed) return sum;
  for (const auto& [location, size] : make_outline(*skimmed, {}).sidecars) {
    if (!stays_inside(fs::path(location).lexically_normal().string())) continue;
    if (file.fetch_sidecar) file.fetch_sidecar(location);
    const fs::path sidecar = file.path.parent_path() / location;
    if (fs::is_regular_file(sidecar)) add(sum, location, read_file(sum.sidecars.emplace_back(sidecar)));
  }
  return sum;
}

// Hashes the graphs of an export folder, and the files that are copied with them.
Digest digest_of_export(const Arguments& arguments) {
  const ExportFolder folder = open_export_folder(arguments.files.model, arguments.files.output);
  Digest sum;
  for (const fs::path& name : folder.graphs) {
    const Digest graph = digest_of_model({folder.root / name});
    add(sum, name.string(), Buffer::own(graph.hash));
    sum.bytes += graph.bytes;
    sum.sidecars.insert(sum.sidecars.end(), graph.sidecars.begin(), graph.sidecars.end());
  }
  for (const fs::path& name : folder.companions) add(sum, name.string(), regular_file(folder.root / name));
  return sum;
}

Digest digest_of_output(const fs::path& output) {
  if (!fs::is_directory(output)) return digest_of_model({output});
  Digest sum;
  for (const fs::path& file : files_below(output))
    add(sum, file.lexically_relative(output).string(), regular_file(file));
  return sum;
}

// In a folder, only the sample files are hashed, since outputs and reports may lie among them.
Digest digest_of_data(const fs::path& path) {
  std::vector<fs::path> files{path};
  if (fs::is_directory(path)) {
    files = files_below(path);
    std::erase_if(files, [](const fs::path& file) {
      std::error_code ignored;
      return !fs::is_regular_file(file, ignored) || !is_sample_file(file);
    });
  }
  Digest sum;
  for (const fs::path& file : files)
    add(sum, file == path ? extension_of(file) : file.lexically_relative(path).string(), regular_file(file));
  return sum;
}

std::string digest_of_preprocessor(const std::string& model_id, Log& log) {
  Digest sum;
  try {
    const FileFinder find = files_of(model_id, log);
    for (const char* name : sample_config_names) {
      if (const auto file = find(name)) add(sum, name, regular_file(*file));
    }
  } catch (const Error&) {
    // The job reports the cause, if it needs these files at all.
    return model_id;
  }
  return sum.hash;
}

// A decoder that takes embeddings is calibrated through the graph beside it that makes them.
std::string digest_of_embedding(const ModelFile& file) {
  const fs::path folder = file.origin.folder;
  const std::vector<fs::path> graphs = embedding_graphs_in(folder);
  std::string hashes;
  if (graphs.empty() || read_located(file).text().find("inputs_embeds") == std::string_view::npos) return hashes;
  for (const fs::path& name : graphs) hashes += digest_of_model({folder / name}).hash;
  return hashes;
}

}  // namespace

Digest InputDigests::shared(const fs::path& path) {
  std::unique_lock lock(mutex_);
  const std::shared_future<Digest> digest =
      known_.try_emplace(path, std::async(std::launch::deferred, digest_of_data, path)).first->second;
  lock.unlock();
  return digest.get();
}

InputDigests::Inputs InputDigests::of(Arguments arguments, Log& log) {
  fetch_data(arguments, log);
  const bool is_folder = fs::is_directory(arguments.files.model);
  const ModelFile file = is_folder ? ModelFile{} : locate_model(arguments.files.model, log);
  const Digest model = is_folder ? digest_of_export(arguments) : digest_of_model(file);
  Inputs inputs{.model_bytes = model.bytes, .sidecars = model.sidecars};
  std::string text = fmt::format("{} {} {}", all_versions(), shared(own_program()).hash, model.hash);
  text += digest_of_embedding(file);
  for (const Option* option : main_options()) {
    if (!changes_result(*option)) continue;
    if (option->name == "runtime" && !arguments.options.runtime.empty()) {
      text += '\n' + shared(find_runtime_library(arguments.options.runtime)).hash;
    } else if (option->path_use != Option::PathUse::none) {
      for (const fs::path& path : option->field.paths(arguments)) {
        const Digest digest = option->path_use == Option::PathUse::read ? shared(path) : Digest{};
        text += fmt::format("\n{} {}", option->name, digest.hash);
        inputs.data_bytes += digest.bytes;
      }
    } else if (option->name == "model-id") {
      // Without the flag, the files beside the model make the samples.
      const std::string& named = arguments.options.model_id;
      const std::string place = named.empty() ? file.origin.repository + file.origin.folder : named;
      if (!place.empty()) text += '\n' + digest_of_preprocessor(place, log);
    } else if (option->name == "labels" && fs::is_regular_file(arguments.options.labels)) {
      text += '\n' + shared(arguments.options.labels).hash;
    } else {
      for (const std::string& word : flags_for(*option, arguments)) text += '\n' + word;
    }
  }
  inputs.hash = hash_of(text);
  return inputs;
}

std::string digest_of_outputs(const Arguments& arguments) {
  std::string hashes;
  for (const fs::path& path : written_files(arguments))
    hashes += (path == arguments.files.output ? digest_of_output(path) : digest_of_data(path)).hash;
  return hash_of(hashes);
}

}  // namespace onnxquant
