#include "debugging/compare.h"

#include <algorithm>
#include <cmath>

#include "debugging/comparable.h"
#include "debugging/sensitivity.h"
#include "debugging/weight_errors.h"
#include "passes/passes.h"
#include "passes/prepare.h"
#include "passes/rescale_channels.h"
#include "quant/target_rules.h"
#include "runtime/session.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

constexpr std::size_t tensor_samples = 32;
constexpr std::string_view before = "the float model";
constexpr std::string_view after = "the quantized model";

// A model that only fails with the runtime's fusions is one that most needs to be looked into.
Session open_fused(const Model& quantized, Comparison& comparison) {
  try {
    return Session(quantized);
  } catch (const Error& error) {
    comparison.fused_failure = error.what();
  }
  return with_context(after, [&] { return Session(quantized, {.optimize = false}); });
}

void compare_outputs(const Model& original, const Model& quantized, const Labels* labels, const Samples& inspected,
                     const Workload& work, Comparison& comparison) {
  const Session reference = with_context(before, [&] { return Session(original); });
  const Session fused = open_fused(quantized, comparison);
  for (const ValueInfo& output : original.graph.outputs) comparison.outputs.push_back({.name = output.name});
  Top1 top1;
  fold_samples(*work.samples, work.threads, "Comparing outputs", *work.log,
               [&](std::size_t position, const Feed& feed) {
                 const std::size_t index = work.samples->indices[position];
                 const std::vector<Tensor> expected = with_context(before, [&] { return reference.run(feed); });
                 const std::vector<Tensor> actual = with_context(after, [&] { return fused.run(feed); });
                 Top1 counts;
                 if (labels) {
                   const Predictions predicted(expected.front());
                   counts = Top1::of(predicted, Predictions(actual.front()),
                                     labels->of(*work.samples->dataset, index, predicted.classes.size()));
                 }
                 return [&, index, counts, parts = differences(expected, actual)] {
                   top1.add(counts);
                   comparison.hardest.emplace_back(worst_db(parts), index);
                   std::ranges::sort(comparison.hardest);
                   if (comparison.hardest.size() > tensor_samples) comparison.hardest.pop_back();
                   for (std::size_t at = 0; at < parts.size(); ++at) {
                     comparison.outputs[at].fused.add(parts[at]);
                     if (std::ranges::binary_search(inspected.indices, index))
                       comparison.outputs[at].fused_on_those.add(parts[at]);
                   }
                 };
               });
  if (!labels) return;
  if (top1.labelled == 0)
    fail("--labels has none of the samples' files, such as '{}'.",
         work.samples->dataset->files(work.samples->indices[0]).at(0).string());
  if (top1.labelled < top1.predictions)
    work.log->warn("--labels leaves out {} of {} files, which top-1 does not count.", top1.predictions - top1.labelled,
                   top1.predictions);
  comparison.top1 = top1;
}

// Fused kernels round a little differently, so only a clear gap counts.
bool fusion_differs(const Comparison::Output& output) {
  constexpr double gap_db = 3;
  constexpr double harmless_db = 60;
  const auto [low, high] = std::minmax({output.fused_on_those.sqnr_db(), output.as_written.sqnr_db()});
  return output.fused.is_floating() && low < harmless_db && high - low > gap_db;
}

// The two models in the forms in which their insides correspond.
std::pair<Model, Model> aligned_models(const Model& original, Model quantized, Log& log) {
  Model reference = prepare(original, {}, log);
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
  const std::int64_t opset = std::max(reference.opset(), quantized.opset());
  raise_opset(reference, opset);
  raise_opset(quantized, opset);
  expose_tensors(quantized, reference);
  return {std::move(reference), std::move(quantized)};
}

}  // namespace

Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Workload& work) {
  Log& log = *work.log;
  if (original.graph.outputs.empty()) fail("the model has no output.");
  const auto count_codes = [](const Model& model) {
    return std::ranges::count_if(all_nodes(model.graph), [](const Node* node) { return node->is("DequantizeLinear"); });
  };
  if (count_codes(original) > 0 && count_codes(quantized) == 0)
    log.warn("The model of -m has DequantizeLinear nodes, and that of --quantized has none. Are they swapped?");
  const Samples inspected = evenly_spaced(*work.samples, tensor_samples);
  const Workload inside{.samples = &inspected, .threads = work.threads, .log = &log};
  Comparison comparison{.samples = work.samples->indices.size(), .tensor_samples = inspected.indices.size()};
  compare_outputs(original, quantized, labels, inspected, work, comparison);
  log.step("Compared the outputs on {}", counted(comparison.samples, "sample"));

  const auto [reference, exposed] = aligned_models(original, quantized, log);
  TensorErrors errors = measure_tensors(Matching(reference, exposed), inside);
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
    rank_nodes(matching, inside, comparison);
  } catch (const Error& error) {
    log.warn("The nodes are not ranked, since the quantized ones do not run inside the float model: {}", error.what());
  }
  std::erase_if(comparison.tensors, [](const Comparison::Activation& tensor) { return tensor.error.count() == 0; });
  return comparison;
}

}  // namespace onnxquant
