// Compares a quantized model with its float source, and finds where the error comes from.

#include "evaluation/sensitivity/compare.h"

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/settle.h"
#include "commands/options/stage_options.h"
#include "data/sources/export_folder.h"
#include "report/comparison/views.h"
#include "report/report_file.h"
#include "report/summary.h"
#include "runtime/dimension_names.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_compared_samples = 32;

// Samples must fit both models, and the quantized one may have been given fixed sizes.
Model with_sizes_of(Model model, const Model& quantized) {
  for (ValueInfo& input : model.graph.inputs) {
    const auto& other = std::ranges::find(quantized.graph.inputs, input.name, &ValueInfo::name)->type.shape;
    if (!input.type.shape) input.type.shape = other;
    for (std::size_t axis = 0; other && other->size() == input.type.shape->size() && axis < other->size(); ++axis) {
      Dim& dim = (*input.type.shape)[axis];
      if (!dim.is_fixed() && (*other)[axis].is_fixed()) dim = (*other)[axis];
    }
  }
  return model;
}

// An export folder of one graph stands for that graph.
void descend_to_graph(std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) return;
  if (const ExportFolder folder = open_export_folder(path); folder.graphs.size() == 1) path /= folder.graphs.front();
}

}  // namespace

void compare_command(Arguments& arguments, Log& log) {
  const Options& options = arguments.options;
  const auto& [quantized_path, html] = arguments.compare;
  const std::string& labels_source = arguments.options.labels;
  require_model(arguments);
  if (quantized_path.empty()) reject("Missing option '--quantized': the model to compare with the float one.");
  descend_to_graph(arguments.files.model);
  descend_to_graph(arguments.compare.quantized);
  settle_without_formats(arguments);

  auto [loaded, origin] = open_model(arguments, "", log);
  LoadedModel other = load_model(quantized_path);
  check_paths(arguments, other.sidecars);
  const auto labels =
      labels_source.empty() ? std::nullopt : std::optional(Labels(labels_source, options.data, options.text_column));

  Model original = normalized(std::move(loaded.model), input_shapes_of(options));
  const Model quantized =
      with_context(quantized_path.string(), [&] { return with_io_of(std::move(other.model), original); });
  const Inputs inputs = open_inputs(with_sizes_of(original, quantized), data_options_of(arguments, origin),
                                    labels ? std::numeric_limits<std::size_t>::max() : default_compared_samples, log);
  if (options.data.empty())
    log.warn("Generated inputs rarely show where real ones suffer. Pass real samples with --data.");
  Executor executor = executor_of(options, log);
  separate_dimension_names(original, find_false_dimension_names(original, inputs.samples, executor));
  executor.source = &original;
  const Comparison comparison = compare(original, quantized, labels ? &*labels : nullptr, inputs.samples, executor);

  const std::string samples = counted(inputs.samples.indices.size(), inputs.kind);
  std::vector<FileContent> files;
  add_if_wanted(files, options.report, [&] {
    Json json{{"version", version()}};
    json.update(comparison_json(comparison));
    json["warnings"] = log.warnings();
    return to_text(json, 2);
  });
  add_if_wanted(files, html, [&] {
    const std::string title =
        fmt::format("{} against {}", quantized_path.filename().string(), arguments.files.model.filename().string());
    return comparison_html(comparison, title, samples, log.warnings());
  });
  write_outputs(std::move(files));

  const std::size_t most_rows = arguments.messages.verbose > 0 ? std::numeric_limits<std::size_t>::max() : 8;
  // The comparison ends in a flag to paste, which stays the last line.
  print_summary(arguments,
                wrote_line(options.report) + wrote_line(html) + comparison_text(comparison, samples, most_rows));
}

}  // namespace onnxquant
