#include "evaluation/sensitivity/compare.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "evaluation/evaluator.h"
#include "evaluation/sensitivity/measurements.h"
#include "model/graph/check.h"
#include "model/passes/prepare.h"
#include "model/passes/rescale_channels.h"
#include "quant/targets/target_rules.h"

namespace onnxquant {
namespace {

constexpr std::size_t tensor_samples = 32;

// Falls back to an unoptimized session, since a model that fails only when fused is one that most needs a diagnosis.
Session open_fused(const Model& quantized, const Executor& executor, Comparison& comparison) {
  try {
    return executor.load_quantized(quantized);
  } catch (const Error& error) {
    comparison.fused_failure = error.what();
  }
  return executor.load_quantized(quantized, {.optimize = false});
}

void compare_outputs(const Model& original, const Model& quantized, const Labels* labels, const Samples& inspected,
                     const Samples& samples, const Executor& executor, Comparison& comparison) {
  const Session fused = open_fused(quantized, executor, comparison);
  const Evaluation evaluation =
      Evaluator(original, samples, executor.without_final_output(), labels).evaluate(fused, "Comparing outputs");
  const Evaluation judged =
      executor.final_output ? Evaluator(original, samples, executor).evaluate(fused, "Comparing tokens") : evaluation;
  if (executor.final_output) comparison.final_db = judged.outputs.front().sqnr_db();
  comparison.goes_by_kl = executor.judges_by_kl;

  std::vector<Difference> on_inspected;
  for (std::size_t position = 0; const std::size_t index : samples.indices) {
    comparison.hardest.emplace_back(worst_db(judged.samples[position]), index);
    const std::vector<Difference>& sample = evaluation.samples[position++];
    if (std::ranges::binary_search(inspected.indices, index)) add_each(on_inspected, sample);
  }
  std::ranges::sort(comparison.hardest);
  for (std::size_t at = 0; at < original.graph.outputs.size(); ++at) {
    comparison.outputs.push_back(
        {.name = original.graph.outputs[at].name, .fused = evaluation.outputs[at], .fused_on_those = on_inspected[at]});
  }

  const std::optional<Top1>& top1 = comparison.top1 = evaluation.top1;
  if (top1 && top1->labelled == 0)
    fail("--labels has none of the samples' files, such as '{}'.",
         samples.dataset->files(samples.indices[0]).at(0).string());
  if (const auto doubt = top1 ? top1->doubt_about_labels() : std::nullopt)
    executor.log->warn("--labels do not fit, so top-1 means nothing: {}", *doubt);
  if (top1 && top1->labelled < top1->predictions)
    executor.log->warn("--labels leaves out {} of {} files, which top-1 does not count.",
                       top1->predictions - top1->labelled, top1->predictions);
}

// Fused kernels round a little differently, so only a clear gap counts.
bool fusion_differs(const Comparison::Output& output) {
  constexpr double gap_db = 3;
  constexpr double harmless_db = 60;
  const auto [low, high] = std::minmax({output.fused_on_those.sqnr_db(), output.as_written.sqnr_db()});
  return output.fused.is_floating() && low < harmless_db && high - low > gap_db;
}

// Returns the two models, rewritten so that their inner tensors correspond.
std::pair<Model, Model> aligned_models(const Model& original, Model quantized, Log& log) {
  Model reference = prepare(original, {}, run_constants, log);
  try {
    Model rescaled = reference;
    rescale_channels(rescaled, recorded_rescalings(quantized));
    reference = std::move(rescaled);
  } catch (const Error& error) {
    log.warn(
        "The channels of the quantized model were rescaled, which cannot be followed here, so its inner tensors will "
        "seem far off: {}",
        error.what());
  }
  // See fit_newer_opset.cpp.
  if (quantized.opset() == newest_known_opset())
    reference.set_opset("", std::min(reference.opset(), quantized.opset()));
  const std::int64_t opset = std::max(reference.opset(), quantized.opset());
  raise_opset(reference, opset);
  raise_opset(quantized, opset);
  expose_tensors(quantized, reference);
  return {std::move(reference), std::move(quantized)};
}

}  // namespace

Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Samples& samples,
                   const Executor& executor) {
  Log& log = *executor.log;
  if (original.graph.outputs.empty()) fail("the model has no output.");
  const auto count_dequantizers = [](const Model& model) {
    return std::ranges::count_if(all_nodes(model.graph), [](const Node* node) { return node->is("DequantizeLinear"); });
  };
  if (count_dequantizers(original) > 0 && count_dequantizers(quantized) == 0)
    log.warn("The model of -m has DequantizeLinear nodes, and that of --quantized has none. Are they swapped?");
  const Samples inspected = evenly_spaced(samples, tensor_samples);

  Comparison comparison{.samples = samples.indices.size(), .tensor_samples = inspected.indices.size()};
  compare_outputs(original, quantized, labels, inspected, samples, executor, comparison);
  log.step("Compared the outputs on {}", counted(comparison.samples, "sample"));

  const auto [reference, exposed] = aligned_models(original, quantized, log);
  TensorErrors errors = measure_tensors(Matching(reference, exposed), inspected, executor);
  const Matching matching(reference, exposed, errors.unlike);
  std::erase_if(errors.tensors, [&](const Comparison::Activation& tensor) { return !matching.find(tensor.name); });
  comparison.tensors = std::move(errors.tensors);
  for (std::size_t at = 0; at < comparison.outputs.size(); ++at)
    comparison.outputs[at].as_written = errors.outputs.at(at);
  comparison.fusion_differs = std::ranges::any_of(comparison.outputs, fusion_differs);
  comparison.may_saturate = sums_cannot_saturate(matching.quantized()).has_value();
  comparison.weights = measure_weights(matching, original);
  log.step("Compared {} and {}", counted(comparison.tensors.size(), "tensor"),
           counted(comparison.weights.size(), "weight"));

  const auto is_inner = [&](const Segment& segment) {
    return !matching.reference().is_output(matching.matches()[segment.result].name);
  };
  if (all_nodes(reference.graph).size() > 8 && !comparison.weights.empty() &&
      std::ranges::none_of(matching.segments(), is_inner)) {
    log.warn("The models share no name of an inner tensor, so single nodes cannot be told apart.");
  }
  try {
    rank_nodes(matching, inspected, executor, comparison);
  } catch (const Error& error) {
    log.warn("The nodes are not ranked, since the quantized ones do not run inside the float model: {}", error.what());
  }
  std::erase_if(comparison.tensors, [](const Comparison::Activation& tensor) { return tensor.error.count() == 0; });
  return comparison;
}

}  // namespace onnxquant
