// Times the loops that see every activation or weight, beside their lower bound, which is copying the same bytes. The
// two sizes are those of an activation that fits the L2 cache, and of one that does not.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <vector>

#include "base/random.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/ranges/range_methods.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {
namespace {

// After a Relu, half of the values are zero.
std::vector<float> activations(std::int64_t count, bool rectified) {
  Random random(0);
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = static_cast<float>(rectified ? std::max(random.normal(), 0.0) : random.normal());
  return values;
}

template <typename Work>
void per_value(benchmark::State& state, const Work& work) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void copy_floor(benchmark::State& state) {
  const std::vector<float> values = activations(state.range(0), false);
  std::vector<float> copy(values.size());
  per_value(state, [&] { return std::ranges::copy(values, copy.begin()).out; });
}

void observe(benchmark::State& state, Detail detail, bool rectified) {
  const std::vector<float> values = activations(state.range(0), rectified);
  per_value(state, [&] { return TensorStatistics::of(values, detail); });
}

void round_weights(benchmark::State& state, std::optional<std::size_t> axis) {
  const Tensor weight = Tensor::of({state.range(0) / 256, 256}, activations(state.range(0), false));
  const Format format = make_format(ElementType::int8, true);
  per_value(state, [&] {
    std::vector<Encoding> encodings;
    for (const Range range : value_ranges(weight, axis)) encodings.push_back(encode_range(range, format));
    return quantize_tensor(weight, format, encodings, axis);
  });
}

void search_range(benchmark::State& state, Method method) {
  const TensorStatistics seen = TensorStatistics::of(activations(1 << 22, true), Detail::histogram);
  while (state.KeepRunning())
    benchmark::DoNotOptimize(choose_range(seen, make_format(ElementType::uint8, false), {method}));
}

void sizes(benchmark::Benchmark* run) { run->Arg(1 << 16)->Arg(1 << 22); }

// NOLINTBEGIN(bugprone-throwing-static-initialization): this is how the library registers benchmarks.
BENCHMARK(copy_floor)->Apply(sizes);
BENCHMARK_CAPTURE(observe, extent, Detail::extent, false)->Apply(sizes);
BENCHMARK_CAPTURE(observe, histogram, Detail::histogram, false)->Apply(sizes);
BENCHMARK_CAPTURE(observe, histogram_after_relu, Detail::histogram, true)->Apply(sizes);
BENCHMARK_CAPTURE(round_weights, per_tensor, std::nullopt)->Apply(sizes);
BENCHMARK_CAPTURE(round_weights, per_row, 0)->Apply(sizes);
BENCHMARK_CAPTURE(round_weights, per_column, 1)->Apply(sizes);
BENCHMARK_CAPTURE(search_range, entropy, Method::entropy);
BENCHMARK_CAPTURE(search_range, percentile, Method::percentile);
BENCHMARK_CAPTURE(search_range, mse, Method::mse);
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace
}  // namespace onnxquant
