#include "search/workloads/shared_matrices.h"

#include "base/formatting/text.h"
#include "model/passes/passes.h"
#include "model/tensor/convert.h"
#include "quant/blocks/round_matrix.h"
#include "search/size/measure_harms.h"

namespace onnxquant {
namespace {

// The vectors that a tensor has held, by sample.
using SeenVectors = std::map<std::size_t, Tensor>;

Tensor some_rows(std::span<const float> values, std::size_t width, std::size_t most) {
  const std::size_t rows = values.size() / width;
  const std::size_t count = std::min(rows, most);
  std::vector<float> kept;
  for (std::size_t at = 0; at < count; ++at)
    std::ranges::copy(values.subspan(at * rows / count * width, width), std::back_inserter(kept));
  return Tensor::of({static_cast<std::int64_t>(count), static_cast<std::int64_t>(width)}, std::move(kept));
}

std::map<std::string, SeenVectors> observe_inputs(const Model& model, std::vector<std::string> tensors,
                                                  const BlockRecipe& recipe, SetDriver& driver,
                                                  const Executor& executor) {
  constexpr std::size_t most_vectors = 8192;
  const Model wide = in_float32(model);
  // 8 bits gain little from more samples.
  const Samples samples = driver.whole_answers_for(Signature::of(wide), recipe.format.bits() == 8 ? 32 : 256);
  std::map<std::string, SeenVectors> seen;
  std::mutex mutex;
  SpillFile spill;
  Observer observer{.tensors = std::move(tensors)};
  observer.see = [&](std::size_t sample, std::size_t tensor, std::span<const float> values, const Shape& shape) {
    if (values.empty() || shape.empty()) return;
    Tensor rows = spilled(
        some_rows(values, static_cast<std::size_t>(shape.back()), 2 * most_vectors / samples.indices.size()), spill);
    const std::scoped_lock lock(mutex);
    seen[observer.tensors[tensor]][sample] = std::move(rows);
  };
  if (!samples.indices.empty()) executor.observe(wide, samples, "Calibrating", {&observer, 1});
  return seen;
}

// Returns what rounding to the nearest makes of each initializer that holds the matrix.
Feed rounded_forms(const GraphIndex& index, const WeightMatrix& matrix, const BlockFormat& format,
                   std::size_t threads) {
  const Tensor by_input =
      Tensor::of({static_cast<std::int64_t>(matrix.inputs()), static_cast<std::int64_t>(matrix.outputs())},
                 restore_outputs(round_matrix(matrix, format, nullptr, threads), 0, matrix.outputs()));
  Feed forms;
  for (const std::string& reader : with_readers(matrix, {}).nodes) {
    const WeightMatrix stored = matrix_of(index, *index.node_named(reader)).value();
    if (!forms.contains(stored.name))
      forms[stored.name] = convert(stored.outputs_first ? transposed(by_input) : by_input, stored.stored.type());
  }
  return forms;
}

}  // namespace

std::vector<BlockedMatrix> SharedMatrices::round(const BlockJob& job, std::span<const BlockFormat> formats,
                                                 SetDriver* driver) {
  const std::span<const WeightMatrix> matrices = job.matrices;
  const Executor& executor = *job.executor;
  const GraphIndex index(*job.model);
  const std::vector<std::string> identities = identities_of(job, formats);

  std::map<std::size_t, std::vector<std::string>> inputs_of_new;
  std::vector<std::string> tensors;
  for (std::size_t at = 0; at < matrices.size(); ++at) {
    if (rounded_.contains(identities[at])) continue;
    std::vector<std::string>& inputs = inputs_of_new[at];
    for (const std::string& name : matrices[at].matmuls) {
      const Node& node = *index.node_named(name);
      if (node.integer("transA", 0) == 0) tensors.push_back(inputs.emplace_back(node.input(0)));
    }
  }
  auto seen = driver && !tensors.empty()
                  ? observe_inputs(*job.model, std::move(tensors), *job.recipe, *driver, executor)
                  : std::map<std::string, SeenVectors>{};

  // In a merged decoder, only the reader in the branch without a cache has run.
  std::map<std::string, std::vector<std::size_t>> groups;
  for (const auto& [matrix, inputs] : inputs_of_new) {
    const auto input = std::ranges::find_if(inputs, [&](const std::string& name) { return seen.contains(name); });
    groups[input == inputs.end() ? "" : *input].push_back(matrix);
  }
  for (std::size_t done = 0; const auto& [input, group] : groups) {
    std::vector<Tensor> vectors;
    for (auto& [sample, rows] : seen[input]) vectors.push_back(std::move(rows));
    round_group(job, group, vectors, formats, [&](std::size_t matrix, BlockWeight weight, const auto&...) {
      weight.values = spilled(weight.values, spill_);
      rounded_.try_emplace(identities[matrix], std::move(weight));
      executor.log->progress("Rounding weights", ++done, inputs_of_new.size());
    });
  }
  std::vector<BlockedMatrix> result;
  result.reserve(matrices.size());
  for (std::size_t at = 0; at < matrices.size(); ++at)
    result.push_back(with_readers(matrices[at], rounded_.at(identities[at])));
  return result;
}

void SharedMatrices::measure(const BlockJob& job, const Samples& samples, FormatChoices& choices) {
  const std::vector<BlockFormat> measured = measured_formats(choices);
  const std::vector<std::string> identities = identities_of(job, measured);
  const GraphIndex index(*job.model);
  std::vector<std::size_t> unknown;
  std::vector<Feed> rounded;
  for (std::size_t at = 0; at < identities.size() && !samples.indices.empty(); ++at) {
    if (harms_.contains(identities[at])) continue;
    unknown.push_back(at);
    rounded.push_back(rounded_forms(index, job.matrices[at], measured[at], job.executor->threads));
  }
  for (std::size_t at = 0; const double harm : measure_harms(*job.model, rounded, samples, *job.executor))
    harms_[identities[unknown[at++]]] = harm;
  for (std::size_t at = 0; at < identities.size(); ++at) {
    const double harm = harms_.contains(identities[at]) ? harms_.at(identities[at]) : 0;
    for (FormatChoice& choice : choices[at])
      choice.kl = harm * rounding_noise(choice.format) / rounding_noise(measured[at]);
  }
}

}  // namespace onnxquant
