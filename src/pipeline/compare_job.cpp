#include "pipeline/compare_job.h"

#include <limits>

#include "debugging/comparable.h"
#include "debugging/compare.h"
#include "debugging/comparison_html.h"
#include "debugging/comparison_json.h"
#include "passes/override_inputs.h"
#include "passes/prepare.h"
#include "pipeline/check_paths.h"
#include "pipeline/model_files.h"
#include "pipeline/report.h"
#include "pipeline/sample_sources.h"
#include "support/error.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_samples = 32;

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

}  // namespace

Compared compare_job(Job job, Log& log) {
  require_model(job);
  if (job.quantized.empty()) reject("Missing option '--quantized': the model to hold against the float one.");
  Model original = open_model(job, "", log).model;
  LoadedModel other = load_model(job.quantized);
  if (std::error_code error; std::filesystem::is_regular_file(job.labels, error))
    other.sidecars.emplace_back(job.labels);
  check_paths(job, other.sidecars);
  const auto labels = job.labels.empty() ? std::nullopt : std::optional(Labels(job.labels, job.data, job.text_column));
  normalize(original);
  override_inputs(original, job.input_shape, job.batch_size);
  const Model quantized =
      with_context(job.quantized.string(), [&] { return with_ports_of(std::move(other.model), original); });

  const Inputs inputs = open_inputs(with_sizes_of(original, quantized), job,
                                    labels ? std::numeric_limits<std::size_t>::max() : default_samples, log);
  if (job.data.empty()) log.warn("Generated inputs rarely show where real ones suffer. Pass real samples with --data.");
  Compared compared{
      .comparison = compare(original, quantized, labels ? &*labels : nullptr, {&inputs.samples, *job.threads, &log}),
      .samples = counted(inputs.samples.indices.size(), inputs.kind)};

  std::vector<FileContent> files;
  add_if_wanted(files, job.report, [&] {
    Json json{{"version", version()}};
    json.update(comparison_json(compared.comparison));
    json["warnings"] = log.warnings();
    return to_text(json, 2);
  });
  add_if_wanted(files, job.html, [&] {
    const std::string title =
        fmt::format("{} against {}", job.quantized.filename().string(), job.model.filename().string());
    return comparison_html(compared.comparison, title, compared.samples, log.warnings());
  });
  write_outputs(std::move(files));
  return compared;
}

}  // namespace onnxquant
