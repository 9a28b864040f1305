// Compares a quantized model with its float source, and finds where the error comes from.

#include "evaluation/sensitivity/compare.h"

#include "base/formatting/encoding.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/model_set.h"
#include "commands/options/check_paths.h"
#include "report/comparison/views.h"
#include "report/report_file.h"
#include "report/summary.h"
#include "runtime/dimension_names.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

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

// A graph of the float model, with the file that was made from it.
struct Pair {
  const SetGraph* graph;
  fs::path quantized;
};

std::vector<Pair> pair_graphs(const ModelSet& source, const fs::path& quantized) {
  const std::vector<SetGraph>& graphs = source.graphs();
  std::vector<Pair> pairs;
  std::error_code ignored;
  if (fs::is_directory(quantized, ignored)) {
    for (const SetGraph& graph : graphs) pairs.push_back({&graph, quantized / graph.name});
    if (graphs.size() > 1 || fs::is_regular_file(pairs.front().quantized, ignored)) return pairs;
    const ExportFolder folder = open_export_folder(quantized);
    if (folder.graphs.size() > 1) reject("--quantized: '{}' has several graphs. Name the file.", quantized.string());
    return {{&graphs.front(), quantized / folder.graphs.front()}};
  }
  if (graphs.size() == 1) return {{&graphs.front(), quantized}};
  // A variant has its graph's name with an ending, so the longest name that fits is the right one. Namesakes differ in
  // their folders.
  const auto shared_length = [&](const SetGraph& graph) {
    const std::string stem = graph.name.stem();
    const bool shares_folder = graph.name.parent_path().filename() == quantized.parent_path().filename();
    return quantized.filename().native().starts_with(stem) ? (2 * stem.size()) + (shares_folder ? 1 : 0) : 0;
  };
  const auto graph = std::ranges::max_element(graphs, {}, shared_length);
  if (shared_length(*graph) == 0)
    reject("--quantized: '{}' is named like none of the folder's graphs. Name its float file with -m.",
           quantized.string());
  return {{&*graph, quantized}};
}

struct Compared {
  Comparison comparison;
  std::string samples;  // A phrase such as "32 samples".
};

Compared compare_pair(ModelSet& source, const Pair& pair, const Arguments& arguments, Log& log) {
  const Options& options = arguments.options;
  LoadedModel other = load_model(pair.quantized);
  std::vector<fs::path> inputs_of_pair = other.sidecars;
  inputs_of_pair.insert(inputs_of_pair.end(), pair.graph->sidecars.begin(), pair.graph->sidecars.end());
  inputs_of_pair.push_back(pair.quantized);
  Arguments of_graph = arguments;
  if (source.folder()) of_graph.files.model = pair.graph->path;
  check_paths(of_graph, inputs_of_pair);

  auto [original, workload, executor] = source.feed(*pair.graph, source.take(*pair.graph), arguments, log);
  const Model quantized =
      with_context(pair.quantized.string(), [&] { return with_io_of(std::move(other.model), original); });
  const auto labels =
      options.labels.empty() ? std::nullopt : std::optional(Labels(options.labels, options.data, options.text_column));
  const std::size_t count = labels ? std::numeric_limits<std::size_t>::max() : default_compared_samples;
  const Inputs inputs = workload->inputs(with_sizes_of(original, quantized), options.samples.value_or(count), executor);
  if (labels && executor.final_output)
    reject("--labels is for a classifier, and this model gives tokens. Leave it out.");
  separate_dimension_names(original, find_false_dimension_names(original, inputs.samples, executor));
  executor.source = &original;
  return {compare(original, quantized, labels ? &*labels : nullptr, inputs.samples, executor),
          counted(inputs.samples.indices.size(), inputs.kind)};
}

}  // namespace

void compare_command(Arguments& arguments, Log& log) {
  const Options& options = arguments.options;
  const auto& [quantized, html] = arguments.compare;
  require_model(arguments);
  if (quantized.empty()) reject("Missing option '--quantized': the model to compare with the float one.");
  arguments.choice.sample_uses = {.check = true, .inspection = true};
  ModelSet source = open_models(arguments, "", nullptr, log);
  const std::vector<Pair> pairs = pair_graphs(source, quantized);
  if (pairs.size() > 1 && !html.empty()) reject("--html is for one graph. Name its file with --quantized.");
  if (std::ranges::all_of(source.graphs(), [](const SetGraph& graph) { return graph.data.data.empty(); }))
    log.warn("Generated inputs rarely show where real ones suffer. Pass real samples with --data.");

  const std::size_t most_rows = arguments.messages.verbose > 0 ? std::numeric_limits<std::size_t>::max() : 8;
  Json json{{"version", version()}};
  std::string text;
  std::vector<FileContent> files;
  for (const Pair& pair : pairs) {
    const std::string name = pair.graph->name.generic_string();
    const auto run = [&] { return compare_pair(source, pair, arguments, log); };
    const auto [comparison, samples] = pairs.size() > 1 ? with_context(name, run) : run();
    (pairs.size() > 1 ? json["graphs"].emplace_back(Json{{"name", name}}) : json).update(comparison_json(comparison));
    if (pairs.size() > 1) text += fmt::format("{}== {} ==\n", text.empty() ? "" : "\n", one_line(name));
    text += comparison_text(comparison, samples, most_rows);
    add_if_wanted(files, html, [&] {
      const fs::path original = name.empty() ? arguments.files.model : pair.graph->name;
      const std::string title =
          fmt::format("{} against {}", pair.quantized.filename().string(), original.filename().string());
      return comparison_html(comparison, title, samples, log.warnings());
    });
  }
  json["warnings"] = log.warnings();
  add_if_wanted(files, options.report, [&] { return to_text(json, 2); });
  write_outputs(std::move(files));
  // The comparison ends in a flag to paste, which stays the last line.
  print_summary(arguments, wrote_line(options.report) + wrote_line(html) + text);
}

}  // namespace onnxquant
