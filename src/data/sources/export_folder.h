#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace onnxquant {

/// The hidden file that marks a folder as an output of ours.
inline constexpr std::string_view folder_record_name = ".onnxquant.json";

/// What an exporter such as optimum or onnxruntime-genai has written. All paths but `root` are relative to it.
struct ExportFolder {
  std::filesystem::path root;
  std::vector<std::filesystem::path> graphs;  ///< The float models, without the quantized variants beside them.
  /// The configs, the tokenizer, and every other part of the model, such as a voice or a graph in a subfolder.
  std::vector<std::filesystem::path> companions;
  /// Private files, and links that lead out of the folder.
  std::vector<std::filesystem::path> withheld;
};

struct ListedFile {
  std::filesystem::path name;
  std::uint64_t size = 0;
};

/// Whether a relative path is at the top of an export or in its onnx/, where the graphs that are quantized lie.
bool lies_among_graphs(const std::filesystem::path& name);

/// Whether a file has the name of a config or of a part of a tokenizer, which a run may read from beside a model.
bool is_config_file(const std::filesystem::path& file);

/// Sorts a folder's files into graphs and companions. Their weights in other formats, and variants, are left out.
ExportFolder sort_export_files(std::span<const ListedFile> files);

/// Lists a folder. What lies in `skipped`, such as an earlier output, is left out. It is a usage error if no model is
/// left.
ExportFolder open_export_folder(const std::filesystem::path& root, const std::filesystem::path& skipped = {});

/// Returns the float graphs at the top of any folder and in its onnx/ that are named like one that embeds tokens.
std::vector<std::filesystem::path> embedding_graphs_in(const std::filesystem::path& root);

/// Returns what others may really do with a file of the folder: nothing, if it lies in a subfolder that is closed to
/// them.
std::filesystem::perms permissions_in(const std::filesystem::path& root, const std::filesystem::path& name);

/// Returns the commands that export such a model, which is a folder or an id on the Hub.
std::string export_advice(const std::string& model);

}  // namespace onnxquant
