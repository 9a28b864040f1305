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

bool holds_weights(const fs::path& file) {
  static constexpr std::array patterns{"*.onnx",         "*.onnx.data*",     "*.onnx_data*", "*.ort",
                                       "*.safetensors*", "pytorch_model*",   "openvino_*",   "*.pt",
                                       "*.pth",          "*.ckpt",           "*.h5",         "*.msgpack",
                                       "*.ot",           "*.gguf",           "*.tflite",     "*.mlmodel",
                                       "*.nemo",         "*.bin.index.json", "weight.bin"};
  return matches_any(file, patterns);
}

// transformers.js, optimum and we name a variant after its float model, as in model_q4.onnx.
bool is_variant(const fs::path& file, std::span<const fs::path> graphs) {
  static constexpr std::array endings{"quantized", "int8",  "uint8",  "fp16",      "q2*",  "q4*",
                                      "q8*",       "qint*", "quint*", "qdq*",      "bnb4", "o1",
                                      "o2",        "o3",    "o4",     "optimized", "pre"};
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

}  // namespace

ExportFolder sort_export_files(std::span<const fs::path> files) {
  ExportFolder folder;
  std::vector<fs::path> graphs;
  for (const fs::path& file : files) {
    if (!holds_weights(file) || is_in_later_module(file)) {
      folder.companions.push_back(file);
    } else if (extension_of(file) == ".onnx") {
      (!file.has_parent_path() || file.parent_path() == "onnx" ? graphs : folder.other_graphs).push_back(file);
    }
  }
  std::ranges::copy_if(graphs, std::back_inserter(folder.graphs),
                       [&](const fs::path& file) { return !is_variant(file, graphs); });
  return folder;
}

ExportFolder open_export_folder(const fs::path& root, const fs::path& skipped) {
  const fs::path hidden =
      skipped.empty() ? "" : fs::weakly_canonical(fs::absolute(skipped)).lexically_relative(fs::canonical(root));
  std::vector<fs::path> files;
  for (const fs::path& path : files_below(root)) {
    const fs::path file = path.lexically_relative(root);
    const bool is_hidden = !hidden.empty() && std::ranges::mismatch(hidden, file).in1 == hidden.end();
    if (!is_hidden && !lies_in_output(root, file) && !fs::is_other(path)) files.push_back(file);
  }
  ExportFolder folder = sort_export_files(files);
  folder.root = root;
  if (folder.graphs.empty()) {
    reject(
        "--model: '{}' is a folder with no .onnx file, also not in onnx/. Export the model to ONNX first; for a folder "
        "of many models, use quantize batch.",
        root.string());
  }
  return folder;
}

}  // namespace onnxquant
