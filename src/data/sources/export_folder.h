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
  std::vector<std::filesystem::path> graphs;        ///< The float models, without the quantized variants beside them.
  std::vector<std::filesystem::path> other_graphs;  ///< Those in other subfolders, which are left out.
  /// The configs, the tokenizer, and all else that is neither a model nor its weights.
  std::vector<std::filesystem::path> companions;
};

/// Sorts the relative paths of a folder's files into graphs, companions, and those that are left out.
ExportFolder sort_export_files(std::span<const std::filesystem::path> files);

/// Lists a folder. What lies in `skipped`, such as an earlier output, is left out. It is a usage error if no model is
/// left.
ExportFolder open_export_folder(const std::filesystem::path& root, const std::filesystem::path& skipped = {});

}  // namespace onnxquant
