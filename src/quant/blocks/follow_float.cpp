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

Tensor drift_of(const std::string& name, const BothStates& states, std::size_t window) {
  const Tensor& rounded = states.rounded[window].at(name);
  std::vector<float> drift(rounded.size());
  add_drift(drift, name, states, window);
  return Tensor::of(rounded.shape(), std::move(drift));
}

// Returns what the float weights would miss, on the rounded model's inputs in one window.
Tensor missed_outputs(const LayerKernel& kernel, const LayerWalk::Layer& layer, const BothStates& states,
                      std::size_t window) {
  const Feed& state = states.rounded[window];
  Tensor missed = kernel.apply(drift_of(layer.input, states, window));
  if (!state.contains(layer.residual) || state.at(layer.residual).shape() != missed.shape()) return missed;
  std::vector sum(missed.values<float>().begin(), missed.values<float>().end());
  add_drift(sum, layer.residual, states, window);
  return Tensor::of(missed.shape(), std::move(sum));
}

void for_panels(std::size_t rows, std::size_t threads,
                const std::function<void(std::size_t first, std::size_t count)>& work) {
  constexpr std::size_t panel = 192;
  parallel_for((rows + panel - 1) / panel, threads,
               [&](std::size_t at) { work(at * panel, std::min(panel, rows - (at * panel))); });
}

// Returns the mean over all tokens of a vector times the layer's input, with a row for each of the vector's `width`
// values. `vectors_in` gives those vectors for a window.
std::vector<float> mean_products(const std::function<Tensor(std::size_t)>& vectors_in, std::size_t width,
                                 const std::string& input, std::size_t inputs, std::span<const Feed> states,
                                 std::size_t threads) {
  std::vector<float> sums(width * inputs);
  std::size_t tokens = 0;
  for (std::size_t start = 0; start < states.size(); start += threads) {
    std::vector<std::array<std::vector<float>, 2>> pairs(std::min(threads, states.size() - start));
    parallel_for(pairs.size(), threads, [&](std::size_t at) {
      pairs[at] = {tamed_vectors(vectors_in(start + at), width), tamed_vectors(states[start + at].at(input), inputs)};
    });
    for_panels(width, threads, [&](std::size_t first, std::size_t count) {
      for (const auto& [vectors, given] : pairs)
        add_transposed_matmul(matrix_block(sums, inputs).part(first, 0, count, inputs),
                              matrix_block(vectors, width).part(0, first, given.size() / inputs, count),
                              matrix_block(given, inputs));
    });
    for (const auto& [vectors, given] : pairs) tokens += given.size() / inputs;
  }
  for (float& sum : sums) sum /= static_cast<float>(tokens);
  return sums;
}

// Returns the mean of the missed outputs times the inputs, with a row for each output.
std::vector<float> missed_by_inputs(const WeightMatrix& matrix, const LayerWalk::Layer& layer, const BothStates& states,
                                    std::size_t threads) {
  const std::size_t inputs = matrix.inputs();
  if (!layer.residual.empty() || matrix.outputs() < inputs) {
    const LayerKernel kernel(matrix, nullptr, /*is_lookup=*/false, threads);
    const auto missed = [&](std::size_t window) { return missed_outputs(kernel, layer, states, window); };
    return mean_products(missed, matrix.outputs(), layer.input, inputs, states.rounded, threads);
  }
  // For a wide matrix it is cheaper to take the mean first, and to multiply by the weights then.
  const auto drift = [&](std::size_t window) { return drift_of(layer.input, states, window); };
  const std::vector<float> drifts = mean_products(drift, inputs, layer.input, inputs, states.rounded, threads);
  std::vector<float> rows(matrix.outputs() * inputs);
  for_panels(matrix.outputs(), threads, [&](std::size_t first, std::size_t count) {
    const std::vector<float> weights = read_outputs(matrix, first, count);
    add_transposed_matmul(matrix_block(rows, inputs).part(first, 0, count, inputs), matrix_block(weights, count),
                          matrix_block(drifts, inputs));
  });
  return rows;
}

}  // namespace

WeightMatrix following_float(const WeightMatrix& matrix, const LayerWalk::Layer& layer, const BothStates& states,
                             const InputProfile& profile, std::size_t threads) {
  // A part of what the fit finds is chance, so only this share of it is applied.
  constexpr float trust = 0.5F;
  const std::size_t inputs = matrix.inputs();
  const std::size_t outputs = matrix.outputs();
  // Each row is overwritten with its output's new weights.
  std::vector<float> rows = missed_by_inputs(matrix, layer, states, threads);
  for_panels(outputs, threads, [&](std::size_t first, std::size_t count) {
    const std::span own = std::span(rows).subspan(first * inputs, count * inputs);
    std::vector<float> changes(own.size());
    for (std::size_t output = 0; output < count; ++output) {
      for (std::size_t at = 0; at < inputs; ++at)
        changes[(output * inputs) + at] = own[(output * inputs) + profile.order[at]] * trust;
    }
    divide_by_factored(matrix_block(changes, inputs), matrix_block(profile.factor, inputs));
    const std::vector<float> weights = read_outputs(matrix, first, count);
    for (std::size_t output = 0; output < count; ++output) {
      for (std::size_t at = 0; at < inputs; ++at) {
        const std::size_t input = profile.order[at];
        own[(output * inputs) + input] = weights[(input * count) + output] + changes[(output * inputs) + at];
      }
    }
  });
  WeightMatrix changed = matrix;
  changed.stored = Tensor::of({static_cast<std::int64_t>(outputs), static_cast<std::int64_t>(inputs)}, std::move(rows));
  changed.outputs_first = true;
  return changed;
}

}  // namespace onnxquant
