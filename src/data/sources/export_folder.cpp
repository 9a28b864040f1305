#include "data/sources/export_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

bool matches_any(const fs::path& file, std::span<const char* const> patterns) {
  const std::string name = lower_case(file.filename().string());
  return std::ranges::any_of(patterns, [&](const char* pattern) { return matches_wildcard(pattern, name); });
}

// sentence-transformers keeps the layers that follow the graph in folders such as 2_Dense.
bool is_in_later_module(const fs::path& file) {
  const std::string top = file.begin()->string();
  return file.has_parent_path() && top.size() > 2 && top[0] >= '1' && top[0] <= '9' && top[1] == '_';
}

bool is_graph_or_sidecar(const fs::path& file) {
  static constexpr std::array patterns{"*.onnx", "*.onnx.data*", "*.onnx_data*"};
  return matches_any(file, patterns);
}

// Whether a file is the model once more, for another framework, or the state of its training. The formats that can hold
// any tensor also store small parts that a model needs, such as a voice. So there, the name or the size must tell.
bool repeats_the_model(const ListedFile& file, std::uint64_t model_bytes) {
  static constexpr std::array whole_models{"*.ort",  "pytorch_model*", "openvino_*", "*.gguf",     "*.tflite",
                                           "*.nemo", "*.index.json",   "*.mlmodel",  "weight.bin", "training_args.bin"};
  static constexpr std::array tensor_formats{"*.safetensors", "*.pt", "*.pth", "*.ckpt", "*.h5", "*.msgpack", "*.ot"};
  static constexpr std::array usual_names{"model.*",     "model-*",     "*_model.*",  "*_model-*",
                                          "optimizer.*", "scheduler.*", "rng_state*", "consolidated*"};
  if (is_in_later_module(file.name)) return false;
  if (matches_any(file.name, whole_models)) return true;
  const bool is_as_large = lies_among_graphs(file.name) && 4 * file.size >= model_bytes;
  return matches_any(file.name, tensor_formats) && (matches_any(file.name, usual_names) || is_as_large);
}

// Whether a file holds weights as transformers saves them, which are no ONNX model yet.
bool is_checkpoint(const fs::path& file) {
  return extension_of(file) == ".safetensors" || file.filename().native().starts_with("pytorch_model");
}

bool is_named_like_a_secret(const fs::path& file) {
  static constexpr std::array patterns{"token", "token.txt", "*_token", "*_token.txt", "credentials*", "secrets.*",
                                       "*.pem", "*.key",     "*.env",   "id_rsa*",     "id_ed25519*"};
  return matches_any(file, patterns);
}

// transformers.js, optimum and we name a variant after its float model, as in model_q4.onnx.
bool is_variant(const fs::path& file, std::span<const fs::path> graphs) {
  static constexpr std::array endings{"quantized", "int8*", "uint8*", "fp16", "q1*", "q2*", "q4*", "q8*",       "qint*",
                                      "quint*",    "qdq*",  "bnb4",   "o1",   "o2",  "o3",  "o4",  "optimized", "pre"};
  return std::ranges::any_of(graphs, [&](const fs::path& graph) {
    const std::string start = (graph.parent_path() / graph.stem()).string() + '_';
    const std::string own = (file.parent_path() / file.stem()).string();
    return own.starts_with(start) && matches_any(own.substr(start.size()), endings);
  });
}

bool lies_in_output(const fs::path& root, fs::path file) {
  while (file.has_parent_path()) {
    file = file.parent_path();
    if (fs::exists(root / file / folder_record_name)) return true;
  }
  return false;
}

// Stores such as Nix's and DVC's make every file a link. There, a file lies beside the real graph, or a config has the
// same name at both ends.
bool is_part_of(const ExportFolder& folder, const fs::path& name) {
  const fs::path path = folder.root / name;
  if (!fs::exists(path)) return false;
  const fs::path real = fs::canonical(path);
  return is_own_file_of(path, folder.root) || (is_config_file(name) && real.filename() == name.filename()) ||
         real.parent_path() == fs::canonical(folder.root / folder.graphs.front()).parent_path();
}

// Returns the link through which a path leaves the folder.
fs::path first_link_in(const fs::path& root, const fs::path& name) {
  fs::path start;
  for (const fs::path& part : name) {
    start /= part;
    if (fs::is_symlink(root / start)) break;
  }
  return start;
}

// A file is private if the graph may be read by people who may not read the file.
void withhold_private_files(ExportFolder& folder) {
  const fs::perms readers =
      permissions_in(folder.root, folder.graphs.front()) & (fs::perms::group_read | fs::perms::others_read);
  for (const fs::path& name : std::exchange(folder.companions, {})) {
    if (!is_part_of(folder, name)) {
      if (is_config_file(name) && lies_among_graphs(name))
        reject("--model: '{}' is a link that leads out of the folder, or to nothing. Copy the file there.",
               (folder.root / name).string());
      const fs::path link = first_link_in(folder.root, name);
      if (folder.withheld.empty() || folder.withheld.back() != link) folder.withheld.push_back(link);
      continue;
    }
    // Libraries that save through a temporary file leave it private, without anybody meaning that.
    const bool is_needed = is_config_file(name) || is_in_later_module(name);
    const bool is_private = (permissions_in(folder.root, name) & readers) != readers && !is_needed;
    (is_private ? folder.withheld : folder.companions).push_back(name);
  }
}

}  // namespace

bool lies_among_graphs(const fs::path& name) { return !name.has_parent_path() || name.parent_path() == "onnx"; }

bool is_config_file(const fs::path& file) {
  static constexpr std::array patterns{"config.json",       "*_config.json", "tokenizer.*",  "vocab.*",
                                       "merges.txt",        "spiece.model",  "modules.json", "special_tokens_map.json",
                                       "added_tokens.json", "*.bpe.model",   "*.onnx.json",  "chat_template.*"};
  return matches_any(file, patterns);
}

fs::perms permissions_in(const fs::path& root, const fs::path& name) {
  using enum fs::perms;
  std::error_code ignored;
  fs::perms permissions = fs::status(root / name, ignored).permissions();
  for (fs::path folder = name.parent_path(); !folder.empty(); folder = folder.parent_path()) {
    const fs::perms entry = fs::status(root / folder, ignored).permissions();
    if ((entry & group_exec) == none) permissions &= ~group_all;
    if ((entry & others_exec) == none) permissions &= ~others_all;
  }
  return permissions;
}

ExportFolder sort_export_files(std::span<const ListedFile> files) {
  const auto is_quantized_here = [](const fs::path& name) {
    return lies_among_graphs(name) && is_graph_or_sidecar(name);
  };
  std::uint64_t model_bytes = 0;
  std::vector<fs::path> graphs;
  for (const auto& [name, size] : files) {
    if (!is_quantized_here(name)) continue;
    model_bytes = std::max(model_bytes, size);
    if (extension_of(name) == ".onnx") graphs.push_back(name);
  }
  ExportFolder folder;
  std::ranges::copy_if(graphs, std::back_inserter(folder.graphs),
                       [&](const fs::path& file) { return !is_variant(file, graphs); });
  for (const ListedFile& file : files) {
    if (is_quantized_here(file.name) || repeats_the_model(file, model_bytes)) continue;
    (is_named_like_a_secret(file.name) ? folder.withheld : folder.companions).push_back(file.name);
  }
  return folder;
}

std::vector<fs::path> embedding_graphs_in(const fs::path& root) {
  static constexpr std::array patterns{"*embed*"};
  if (root.empty()) return {};
  std::vector<ListedFile> files;
  for (const fs::path folder : {"", "onnx"}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder, absent)) {
      if (matches_any(entry.path(), patterns)) files.push_back({folder / entry.path().filename()});
    }
  }
  std::ranges::sort(files, {}, &ListedFile::name);
  return sort_export_files(files).graphs;
}

ExportFolder open_export_folder(const fs::path& root, const fs::path& skipped) {
  const fs::path hidden =
      skipped.empty() ? "" : fs::weakly_canonical(fs::absolute(skipped)).lexically_relative(fs::canonical(root));
  std::vector<ListedFile> files;
  for (const fs::path& path : files_below(root)) {
    const fs::path file = path.lexically_relative(root);
    const bool is_hidden = !hidden.empty() && std::ranges::mismatch(hidden, file).in1 == hidden.end();
    if (is_hidden || lies_in_output(root, file) || fs::is_other(path)) continue;
    files.push_back({file, fs::exists(path) ? fs::file_size(path) : 0});
  }
  ExportFolder folder = sort_export_files(files);
  folder.root = root;
  if (folder.graphs.empty()) {
    if (std::ranges::any_of(files, [](const ListedFile& file) { return is_checkpoint(file.name); }))
      reject("--model: '{}' has a checkpoint, and no .onnx file. {}", root.string(), export_advice(root.string()));
    reject(
        "--model: '{}' is a folder with no .onnx file, also not in onnx/. Export the model to ONNX first; for a folder "
        "of many models, use quantize batch.",
        root.string());
  }
  withhold_private_files(folder);
  return folder;
}

std::string export_advice(const std::string& model) {
  return fmt::format(
      "Export it first:\n  optimum-cli export onnx -m '{0}' exported\nor for onnxruntime-genai:\n"
      "  python -m onnxruntime_genai.models.builder -m '{0}' -o exported -p fp32 -e cpu",
      model);
}

}  // namespace onnxquant
