#include "quant/blocks/follow_float.h"

#include "base/os/system.h"
#include "base/parallel.h"
#include "quant/algorithms/blas.h"

namespace onnxquant {
namespace {

// Adds the float model's values of a tensor, less the rounded model's.
void add_drift(std::span<float> sum, const std::string& name, const BothStates& states, std::size_t window) {
  const Tensor& exact = states.exact[window].at(name);
  const Tensor& rounded = states.rounded[window].at(name);
  const std::span wanted = exact.values<float>();
  const std::span found = rounded.values<float>();
  for (std::size_t at = 0; at < sum.size(); ++at) sum[at] += wanted[at] - found[at];
  for (const Tensor* tensor : {&exact, &rounded}) release_if_mapped(tensor->data());
}

// Returns what the float weights would miss, on the rounded model's inputs in one window.
Tensor missed_outputs(const LayerKernel& kernel, const LayerWalk::Layer& layer, const BothStates& states,
                      std::size_t window) {
  const Feed& state = states.rounded[window];
  std::vector<float> drift(state.at(layer.input).size());
  add_drift(drift, layer.input, states, window);
  Tensor missed = kernel.apply(Tensor::of(state.at(layer.input).shape(), std::move(drift)));
  if (!state.contains(layer.residual) || state.at(layer.residual).shape() != missed.shape()) return missed;
  std::vector sum(missed.values<float>().begin(), missed.values<float>().end());
  add_drift(sum, layer.residual, states, window);
  return Tensor::of(missed.shape(), std::move(sum));
}

}  // namespace

WeightMatrix following_float(const WeightMatrix& matrix, const LayerWalk::Layer& layer, const BothStates& states,
                             const InputProfile& profile, std::size_t threads) {
  // A part of what the fit finds is chance, so only this share of it is applied.
  constexpr float trust = 0.5F;
  constexpr std::size_t panel = 192;
  const std::size_t inputs = matrix.inputs();
  const std::size_t outputs = matrix.outputs();
  const auto for_panels = [&](const auto& work) {
    parallel_for((outputs + panel - 1) / panel, threads,
                 [&](std::size_t at) { work(at * panel, std::min(panel, outputs - (at * panel))); });
  };

  // It has a row for each output: first the sums of the missed outputs times the inputs, and in the end the new
  // weights.
  std::vector<float> rows(outputs * inputs);
  std::size_t tokens = 0;
  const LayerKernel kernel(matrix, nullptr, /*is_lookup=*/false, threads);
  for (std::size_t start = 0; start < states.rounded.size(); start += threads) {
    std::vector<std::array<std::vector<float>, 2>> pairs(std::min(threads, states.rounded.size() - start));
    parallel_for(pairs.size(), threads, [&](std::size_t at) {
      pairs[at] = {tamed_vectors(missed_outputs(kernel, layer, states, start + at), outputs),
                   tamed_vectors(states.rounded[start + at].at(layer.input), inputs)};
    });
    for_panels([&](std::size_t first, std::size_t count) {
      for (const auto& [missed, given] : pairs)
        add_transposed_matmul(matrix_block(rows, inputs).part(first, 0, count, inputs),
                              matrix_block(missed, outputs).part(0, first, given.size() / inputs, count),
                              matrix_block(given, inputs));
    });
    for (const auto& [missed, given] : pairs) tokens += given.size() / inputs;
  }

  for_panels([&](std::size_t first, std::size_t count) {
    const std::span own = std::span(rows).subspan(first * inputs, count * inputs);
    std::vector<float> changes(own.size());
    for (std::size_t at = 0; at < own.size(); ++at)
      changes[at] = own[at - (at % inputs) + profile.order[at % inputs]] * trust / static_cast<float>(tokens);
    divide_by_factored(matrix_block(changes, inputs), matrix_block(profile.factor, inputs));
    const std::vector<float> weights = read_outputs(matrix, first, count);
    for (std::size_t at = 0; at < own.size(); ++at) {
      const std::size_t input = profile.order[at % inputs];
      own[at - (at % inputs) + input] = weights[(input * count) + (at / inputs)] + changes[at];
    }
  });
  WeightMatrix changed = matrix;
  changed.stored = Tensor::of({static_cast<std::int64_t>(outputs), static_cast<std::int64_t>(inputs)}, std::move(rows));
  changed.outputs_first = true;
  return changed;
}

}  // namespace onnxquant
