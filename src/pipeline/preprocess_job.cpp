#include "pipeline/preprocess_job.h"

#include <algorithm>

#include "analysis/closeness.h"
#include "graph/check.h"
#include "graph/index.h"
#include "passes/override_inputs.h"
#include "passes/passes.h"
#include "pipeline/model_files.h"
#include "pipeline/recipe.h"
#include "pipeline/trial_run.h"
#include "runtime/session.h"
#include "support/error.h"

namespace onnxquant {
namespace {

Preprocessed::Census census_of(const Model& model) {
  const GraphIndex index(model);
  Preprocessed::Census census{.opset = model.opset()};
  for (const Node* node : all_nodes(model.graph)) {
    ++census.nodes;
    ++census.operators[node->op_type];
    for (const std::string& name : node->inputs) {
      census.has_float16_weights |= index.constant(name) && index.constant(name)->type() == ElementType::float16;
    }
    for (const std::string& name : node->outputs) {
      const auto& shape = index.type(name).shape;
      census.tensors += name.empty() ? 0 : 1;
      census.tensors_with_shape +=
          shape && std::ranges::all_of(*shape,
                                       [](const Dim& dim) { return dim.is_fixed() || !is_placeholder(dim.name); })
              ? 1
              : 0;
    }
  }
  return census;
}

// A random input may be no valid one, so the result only has to run where the source does.
std::optional<double> check(const Model& source, const Model& reshaped, const Model& prepared, const Job& job,
                            Log& log) {
  constexpr double same_db = 40;
  std::optional<TrialRun> expected;
  try {
    expected = trial_run(source);
  } catch (const Error& error) {
    log.warn(
        "The result is not checked, since the model does not run on a random input: {}\nquantize compare with --data "
        "checks it on real ones.",
        error.what());
    return std::nullopt;
  }
  if (overrides_shapes(job)) {
    expected =
        with_context("sizes that are fixed inside the model may not allow the shapes of --batch-size or --input-shape",
                     [&] { return trial_run(reshaped); });
  }
  const std::vector<Tensor> outputs =
      with_context("the result", [&] { return Session(prepared, {.optimize = false}).run(expected->feed); });
  const double closeness = worst_db(differences(expected->outputs, outputs));
  if (closeness < same_db) {
    log.warn(
        "On a random input, an output is only {:.1f} dB above its difference from the source's. Unless the model draws "
        "random numbers, try --skip-optimization.",
        closeness);
  }
  return closeness;
}

}  // namespace

Preprocessed preprocess_job(Job job, Log& log) {
  LoadedModel loaded = open_model(job, "_pre.onnx", log);
  Model model = std::move(loaded.model);
  Preprocessed done{.size_bytes = {.before = loaded.size_bytes}};
  inline_functions(model);
  done.census.before = census_of(model);
  const Model source = job.verify ? model : Model{};
  normalize(model);
  override_inputs(model, job.input_shape, job.batch_size);
  const Model reshaped = job.verify ? model : Model{};
  const bool was_valid = !find_violation(model);

  model = prepare(std::move(model), preparation_of(job), log);
  require_valid(model, was_valid, log);
  if (job.verify) done.sqnr_db = check(source, reshaped, model, job, log);
  done.census.after = census_of(model);
  done.inputs = model.graph.inputs;
  done.outputs = model.graph.outputs;

  std::vector<FileContent> files = output_files(model, job, loaded.sidecars);
  done.size_bytes.after = total_size(files);
  write_outputs(std::move(files));
  done.job = std::move(job);
  return done;
}

}  // namespace onnxquant
