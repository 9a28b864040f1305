#include "data/sources/model_source.h"

#include <ranges>
#include <set>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/atomic_write.h"
#include "base/os/system.h"
#include "data/hub/repository.h"
#include "data/sources/export_folder.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view hub_prefix = "hf:";
constexpr std::string_view zoo_prefix = "zoo:";

std::optional<std::string> usual_file(Repository& repository) {
  for (const char* usual : {"onnx/model.onnx", "model.onnx"}) {
    if (repository.fetch(usual)) return usual;
  }
  return std::nullopt;
}

std::string choose_file(Repository& repository, const std::string& name) {
  if (const auto usual = usual_file(repository)) return *usual;
  std::vector<std::string> files;
  for (const auto& [file, size] : repository.files()) {
    if (extension_of(file) == ".onnx") files.push_back(file);
  }
  if (files.empty()) reject("'{}' has no .onnx file. {}", name, export_advice(name));
  if (files.size() > 1)
    reject("'{0}' has several models: {1}. Name one, as in hf:{0}/{2}, or give -o a folder for all of them.", name,
           quoted_list(files, 30), files.front());
  return files.front();
}

HubName model_name(const fs::path& model) {
  const auto name = parse_hub_name(model.string());
  if (!name || name->is_dataset)
    reject("Invalid value for '--model': '{}' is not of the form hf:OWNER/REPO[@REVISION][/FILE].", model.string());
  return *name;
}

ModelFile find_on_hub(const fs::path& model, Log& log) {
  const HubName name = model_name(model);
  const auto repository = std::make_shared<Repository>(name, log);
  const fs::path file = name.file.empty() ? choose_file(*repository, name.repository) : name.file;
  const auto path = repository->fetch(file.string());
  if (!path)
    reject("--model: '{}' does not exist in '{}', or in what is cached of it.", file.string(), name.repository);
  ModelOrigin origin{.repository = name.repository + '@' + url_encoded(name.revision, "")};
  if (file.has_parent_path()) origin.repository += '/' + file.parent_path().string();
  return {*path, origin, [repository, file](const fs::path& sidecar) {
            repository->fetch((file.parent_path() / sidecar).lexically_normal().string());
          }};
}

// A Hub repository keeps its ONNX exports in onnx/, and their config and tokenizer in the parent folder.
ModelFile local_model(const fs::path& path) {
  const fs::path folder = fs::absolute(path).parent_path();
  const bool has_configs_above =
      folder.filename() == "onnx" && !fs::exists(folder / "config.json") && !fs::exists(folder / "tokenizer.json");
  return {path, {.folder = has_configs_above ? folder.parent_path() : folder}};
}

ModelFile find_in_zoo(const fs::path& model) {
  const std::string root = environment_variable("QUANTIZE_ZOO");
  if (root.empty()) {
    reject(
        "--model {}: SparseZoo closed in 2025, so its stubs cannot be downloaded. Set QUANTIZE_ZOO to a folder with "
        "your own copies, or use a file or hf:OWNER/REPO.",
        model.string());
  }
  // A SparseZoo stub may end in a query string that selects a recipe, which is ignored.
  std::string stub = split(model.string().substr(zoo_prefix.size()), '?').front();
  if (stub.ends_with('/')) stub.pop_back();
  if (!stays_inside(stub)) reject("--model {}: a stub is a path below QUANTIZE_ZOO.", model.string());
  for (const char* ending : {"", ".onnx", "/model.onnx", "/deployment/model.onnx"}) {
    const fs::path path = fs::path(root) / (stub + ending);
    if (fs::is_regular_file(path)) return local_model(path);
  }
  reject("--model {}: '{}' does not exist, or holds no model.onnx.", model.string(), (fs::path(root) / stub).string());
}

// Finds a file in any letter case, since local copies may differ in that. `name` must be in lower case.
std::optional<fs::path> find_in(const fs::path& folder, const std::string& name) {
  if (fs::exists(folder / name)) return folder / name;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (lower_case(entry.path().filename().string()) == name) return entry.path();
  }
  return std::nullopt;
}

}  // namespace

bool is_named_model(const fs::path& model) {
  return model.native().starts_with(hub_prefix) || model.native().starts_with(zoo_prefix);
}

ModelFile locate_model(const fs::path& model, Log& log) {
  if (is_standard_stream(model)) return {model};
  if (model.native().starts_with(hub_prefix)) return find_on_hub(model, log);
  return model.native().starts_with(zoo_prefix) ? find_in_zoo(model) : local_model(model);
}

std::optional<fs::path> fetch_export_folder(const fs::path& model, bool wants_folder, Log& log) {
  if (!model.native().starts_with(hub_prefix) || extension_of(model) == ".onnx") return std::nullopt;
  const HubName name = model_name(model);
  Repository repository(name, log);
  if (!wants_folder &&
      (name.file.empty() ? usual_file(repository).has_value() : repository.fetch(name.file).has_value()))
    return std::nullopt;
  std::vector<ListedFile> files;
  for (const auto& [file, size] : repository.files()) {
    const fs::path inside = fs::path(file).lexically_relative(name.file);
    if (std::ranges::none_of(inside, [](const fs::path& part) { return part.native().starts_with('.'); }))
      files.push_back({inside, size});
  }
  const ExportFolder folder = sort_export_files(files);
  if (folder.graphs.size() < (wants_folder || !name.file.empty() ? 1 : 2)) return std::nullopt;
  const std::set companions(folder.companions.begin(), folder.companions.end());
  for (const fs::path& file : files | std::views::transform(&ListedFile::name)) {
    const auto belongs_to = [&](const fs::path& graph) { return file.native().starts_with(graph.native()); };
    const bool is_needed = std::ranges::any_of(folder.graphs, belongs_to) || companions.contains(file);
    if (is_needed && !repository.fetch((name.file / file).string()))
      fail("'{}' lists '{}', but does not have it.", name.repository, file.string());
  }
  // A snapshot in the cache does not say which files it lacks.
  const fs::path whole = repository.excerpts() / ("whole-" + stable_hash(name.file));
  if (!repository.is_offline()) {
    if (!fs::exists(whole)) write_file(whole, "");
  } else if (!fs::exists(whole)) {
    log.warn("The cache may lack some files of '{}'. Its only graphs are {}.", name.repository,
             quoted_list(std::vector<std::string>(folder.graphs.begin(), folder.graphs.end())));
  }
  return name.file.empty() ? repository.snapshot() : repository.snapshot() / name.file;
}

ModelOrigin origin_of_export(const fs::path& folder) {
  const fs::path inside = fs::absolute(folder).lexically_normal() / "model.onnx";
  return {.folder = local_model(inside).origin.folder, .is_export = true};
}

LoadedModel load_located(const ModelFile& file) {
  return is_standard_stream(file.path) ? load_model(read_located(file)) : load_model(file.path, file.fetch_sidecar);
}

Buffer read_located(const ModelFile& file) {
  if (!is_standard_stream(file.path)) return read_file(file.path);
  if (is_terminal(stdin)) reject("-m - reads the model from standard input, which is the terminal. Pipe a model in.");
  return read_standard_input();
}

FileFinder files_of(const std::string& model_id, Log& log) {
  if (fs::is_directory(model_id)) return [model_id](const std::string& name) { return find_in(model_id, name); };
  if (fs::exists(model_id)) reject("--model-id: '{}' is a file. Name its folder.", model_id);
  const auto name = parse_hub_name(model_id);
  if (!name)
    reject("--model-id: the folder '{}' does not exist, and that is no Hub id such as microsoft/resnet-50.", model_id);
  return
      [repository = std::make_shared<Repository>(*name, log), folder = fs::path(name->file)](const std::string& file) {
        const auto beside = folder.empty() ? std::nullopt : repository->fetch((folder / file).string());
        return beside ? beside : repository->fetch(file);
      };
}

}  // namespace onnxquant
