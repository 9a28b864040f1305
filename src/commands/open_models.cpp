#include "commands/files.h"
#include "commands/model_set.h"
#include "commands/options/check_paths.h"
#include "commands/options/settle.h"
#include "commands/replacing.h"
#include "data/hub/repository.h"
#include "data/sources/recorded_models.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Returns the export folder that --model names, if it does. A repository of one graph is a folder only on request.
std::optional<fs::path> find_export(const Arguments& arguments, bool writes_models, Log& log) {
  const FileOptions& files = arguments.files;
  std::error_code ignored;
  if (fs::is_directory(files.model, ignored)) return files.model;
  if (!is_named_model(files.model) || (writes_models && takes_one_model(files.output))) return std::nullopt;
  const bool wants_folder = !arguments.options.variants.empty() || files.output.native().ends_with('/') ||
                            fs::is_directory(files.output, ignored);
  return fetch_export_folder(files.model, writes_models && wants_folder, log);
}

ModelSet open_recorded(Arguments& arguments, bool writes_models, const SampleReader* reader, Log& log) {
  const fs::path& recording = arguments.files.model;
  if (reader || !arguments.options.data.empty())
    reject(
        "--data cannot go with a recording after -m, which has its own samples. Leave it out, or name one model with "
        "-m.");
  if (!arguments.options.variants.empty())
    reject("--variants cannot go with a recording. Name the export folder with -m.");
  if (!arguments.files.output.empty() && lies_within(arguments.files.output, recording))
    reject("--output: '{}' would lie in the recording. Choose another path.", arguments.files.output.string());
  fetch_data(arguments, log);
  ModelSet source(recording, arguments, log);
  if (source.graphs().size() > 1) require_set_options(arguments, source.graphs().size());
  for (const SetGraph& graph : source.graphs()) {
    Arguments of_graph = arguments;
    of_graph.files.model = graph.path;
    if (writes_models) of_graph.files.output.clear();
    check_paths(of_graph, graph.sidecars);
  }
  return source;
}

}  // namespace

ModelSet open_models(Arguments& arguments, std::string_view ending, SampleReader* reader, Log& log) {
  FileOptions& files = arguments.files;
  const bool writes_models = ending.ends_with(".onnx");
  const bool has_variants = !arguments.options.variants.empty();
  require_model(arguments);
  settle_without_formats(arguments, reader != nullptr);
  const std::optional<fs::path> root = find_export(arguments, writes_models, log);
  const bool is_recorded = root && is_recording(*root);
  files.is_from_folder = root && !is_recorded;
  if (writes_models && !has_variants) check_format(arguments, reader != nullptr || is_recorded);
  if (!root) {
    if (has_variants)
      reject(
          "--variants needs an export folder after -m, and a folder after -o, since transformers.js reads the configs "
          "too.");
    return {open_model(arguments, ending, log), arguments, reader};
  }
  if (files.output.empty() && !ending.empty()) {
    const auto on_hub = is_named_model(files.model) ? parse_hub_name(files.model) : std::nullopt;
    files.output = default_output_beside(on_hub ? fs::path(on_hub->repository).filename() : *root, ending);
  }
  if (writes_models && lies_within(*root, files.output))
    reject("--output: '{}' is or holds --model, which could be lost. Choose another folder.", files.output.string());
  if (is_recorded) return open_recorded(arguments, writes_models, reader, log);
  ExportFolder folder = open_export_folder(*root, files.output);
  protect_export(arguments, *root);
  if (folder.graphs.size() > 1 || has_variants) require_set_options(arguments, folder.graphs.size());
  Arguments of_a_graph = arguments;
  of_a_graph.files.model = *root / folder.graphs.front();
  if (writes_models) of_a_graph.files.output.clear();
  check_paths(of_a_graph);
  fetch_data(arguments, log);
  return {std::move(folder), arguments, reader, log};
}

}  // namespace onnxquant
