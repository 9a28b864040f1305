#include "quant/blocks/input_profile.h"

#include <Eigen/Core>

#include <numeric>

#include "base/error.h"
#include "base/os/system.h"
#include "base/parallel.h"
#include "quant/algorithms/blas.h"

namespace onnxquant {
namespace {

using Vectors = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr std::size_t example_count = 64;
constexpr std::size_t panel_width = 192;

float median_of(Eigen::ArrayXf values) {
  std::nth_element(values.begin(), values.begin() + (values.size() / 2), values.end());
  return values[values.size() / 2];
}

// A few tokens, such as the first, can be a thousand times larger than the rest. The next normalization divides their
// error by as much, so they are scaled down here and do not drown the others.
Vectors without_giants(const Tensor& tensor, std::size_t inputs) {
  constexpr float largest_power = 8;
  const auto width = static_cast<Eigen::Index>(inputs);
  Vectors vectors =
      Eigen::Map<const Vectors>(tensor.values<float>().data(), static_cast<Eigen::Index>(tensor.size()) / width, width);
  release_if_mapped(tensor.data());
  const Eigen::ArrayXf powers = vectors.square().rowwise().sum();
  if (!powers.allFinite()) fail("its input holds NaN or infinity in the float model.");
  const float limit = largest_power * median_of(powers);
  for (Eigen::Index row = 0; row < vectors.rows(); ++row) {
    if (limit > 0 && powers[row] > limit) vectors.row(row) *= std::sqrt(limit / powers[row]);
  }
  return vectors;
}

struct Moments {
  std::size_t count = 0;
  Eigen::ArrayXf sums;
  Eigen::ArrayXf squares;
  std::vector<float> products;  // The upper triangle of the sum of x * transpose(x).
  std::vector<float> examples;
};

Moments sum_moments(std::span<const Tensor> tensors, std::size_t inputs, const ProfileOptions& options) {
  const Eigen::ArrayXf zeros = Eigen::ArrayXf::Zero(static_cast<Eigen::Index>(inputs));
  Moments moments{0, zeros, zeros, std::vector<float>(options.gptq ? inputs * inputs : 0)};
  const std::size_t panels = options.gptq ? (inputs + panel_width - 1) / panel_width : 0;
  const auto examples_each = static_cast<Eigen::Index>(std::max<std::size_t>(example_count / tensors.size(), 1));
  for (const Tensor& tensor : tensors) {
    if (tensor.size() == 0) continue;
    Vectors vectors = without_giants(tensor, inputs);
    moments.count += static_cast<std::size_t>(vectors.rows());
    for (const auto row : vectors.rowwise()) {
      moments.sums += row.transpose();
      moments.squares += row.transpose().square();
    }
    for (Eigen::Index at = 1; at <= examples_each; ++at) {
      const auto row = vectors.row((vectors.rows() - 1) * at / examples_each);
      moments.examples.insert(moments.examples.end(), row.begin(), row.end());
    }
    // The last panels are the tallest, so they start first.
    parallel_for(panels, options.threads, [&](std::size_t from_last) {
      const std::size_t first = (panels - 1 - from_last) * panel_width;
      add_outer_products(matrix_block(moments.products, inputs), block_of(vectors), first,
                         std::min(panel_width, inputs - first));
    });
  }
  return moments;
}

// Returns the Cholesky factor of the Hessian in the given order, or nothing if that is not positive definite.
std::vector<float> factor_of(const Moments& moments, std::span<const std::size_t> order, const Eigen::ArrayXf& damping,
                             std::size_t threads) {
  const std::size_t inputs = order.size();
  const float weight = 1 / static_cast<float>(moments.count);
  std::vector<float> hessian(inputs * inputs);
  parallel_for(inputs, threads, [&](std::size_t row) {
    for (std::size_t column = row; column < inputs; ++column) {
      const auto [low, high] = std::minmax(order[row], order[column]);
      hessian[(row * inputs) + column] = moments.products[(low * inputs) + high] * weight;
    }
    hessian[row * (inputs + 1)] += damping[static_cast<Eigen::Index>(order[row])];
  });
  return cholesky(matrix_block(hessian, inputs)) ? std::move(hessian) : std::vector<float>{};
}

}  // namespace

std::vector<float> tamed_vectors(const Tensor& tensor, std::size_t inputs) {
  const Vectors vectors = without_giants(tensor, inputs);
  return {vectors.data(), vectors.data() + vectors.size()};
}

std::optional<InputProfile> profile_inputs(std::span<const Tensor> tensors, std::size_t inputs,
                                           const ProfileOptions& options) {
  Moments moments = sum_moments(tensors, inputs, options);
  const auto count = static_cast<float>(moments.count);
  const Eigen::ArrayXf powers = moments.squares / count;
  if (!std::isnormal(powers.mean())) return std::nullopt;

  // With few tokens, many correlations are only chance, so the fewer there are, the more is added to the diagonal. An
  // input that was weak in this text may be strong in another, so each also gets a share of the typical power.
  const Eigen::ArrayXf variances = (powers - (moments.sums / count).square()).max(0);
  const float typical = median_of(powers) + (1e-4F * powers.mean());
  Eigen::ArrayXf damping = ((0.01F + (0.5F * static_cast<float>(inputs) / count)) * variances) + (1e-3F * powers) +
                           ((options.is_tied ? 0.1F : 0.02F) * typical);
  const Eigen::ArrayXf costs = powers + damping;
  InputProfile profile{.powers = {costs.begin(), costs.end()},
                       .costs = {costs.begin(), costs.end()},
                       .examples = std::move(moments.examples)};
  if (!options.gptq) return profile;

  profile.order.resize(inputs);
  std::iota(profile.order.begin(), profile.order.end(), 0);
  std::ranges::stable_sort(profile.order, {}, [&](std::size_t input) { return profile.powers[input]; });
  // Float32 sums can leave the matrix indefinite. A diagonal that outweighs their error mends that.
  for (; profile.factor.empty(); damping *= 10)
    profile.factor = factor_of(moments, profile.order, damping, options.threads);
  for (std::size_t row = 0; row < inputs; ++row) {
    const float diagonal = profile.factor[row * (inputs + 1)];
    profile.costs[profile.order[row]] = diagonal * diagonal;
  }
  return profile;
}

}  // namespace onnxquant
