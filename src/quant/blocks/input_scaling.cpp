#include "quant/blocks/input_scaling.h"

#include <Eigen/Core>

#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using Floats = Eigen::Map<const Eigen::ArrayXf>;

Floats floats_of(std::span<const float> values) { return {values.data(), std::ssize(values)}; }

// The error of rounding is spread evenly over one step.
constexpr float step_variance = 1.0F / 12;

// Returns (input strength)^-a * (weight size)^b, with a geometric mean of 1, and limited so that float16 keeps its
// range.
std::vector<float> factors_for(const Eigen::ArrayXf& strengths, const Eigen::ArrayXf& sizes, float input_exponent,
                               float weight_exponent, ElementType type) {
  constexpr float most_doublings = 4;
  Eigen::ArrayXf doublings = ((weight_exponent * sizes.log2()) - (input_exponent * strengths.log2())) / 2;
  doublings = (doublings - doublings.mean()).max(-2 * most_doublings).min(most_doublings).eval();
  std::vector<float> factors;
  for (const float exponent : doublings) factors.push_back(std::exp2(is_half(type) ? std::round(exponent) : exponent));
  return factors;
}

}  // namespace

ErrorModel::ErrorModel(const WeightMatrix& matrix, const InputProfile* profile)
    : profile_(profile), inputs_(matrix.inputs()) {
  constexpr std::size_t runs = 16;
  const std::size_t run_length = std::min<std::size_t>(8, matrix.outputs());
  const std::size_t width = runs * run_length;
  weights_.resize(inputs_ * width);
  for (std::size_t run = 0; run < runs; ++run) {
    const std::vector<float> part =
        read_outputs(matrix, (matrix.outputs() - run_length) * run / (runs - 1), run_length);
    for (std::size_t input = 0; input < inputs_; ++input)
      std::copy_n(&part[input * run_length], run_length, &weights_[(input * width) + (run * run_length)]);
  }
  for (std::size_t input = 0; input < inputs_; ++input)
    weight_powers_.push_back(floats_of(std::span(weights_).subspan(input * width, width)).square().mean());
}

double ErrorModel::of_weights(const BlockFormat& format, std::span<const float> factors) const {
  const std::size_t width = weights_.size() / inputs_;
  const auto steps = static_cast<float>(format.highest());
  double error = 0;
  for (std::size_t first = 0; first < inputs_; first += format.block_size) {
    Eigen::ArrayXf low = Eigen::ArrayXf::Zero(static_cast<Eigen::Index>(width));
    Eigen::ArrayXf high = low;
    float cost = 0;
    for (std::size_t input = first; input < std::min(first + format.block_size, inputs_); ++input) {
      const float factor = factors.empty() ? 1 : factors[input];
      const Floats row = floats_of(std::span(weights_).subspan(input * width, width));
      low = low.min(row * (1 / factor));
      high = high.max(row * (1 / factor));
      cost += (profile_ ? profile_->costs[input] : 1) * factor * factor;
    }
    const float range = format.symmetric ? 4 * high.max(-low).square().mean() : (high - low).square().mean();
    error += static_cast<double>(cost) * range * step_variance / (steps * steps);
  }
  return error;
}

double ErrorModel::of_inputs(const BlockFormat& format, std::span<const float> factors) const {
  if (!profile_) return 0;
  const Eigen::ArrayXf scaling =
      factors.empty() ? Eigen::ArrayXf::Ones(static_cast<Eigen::Index>(inputs_)).eval() : floats_of(factors).eval();
  const Eigen::ArrayXf gains = floats_of(weight_powers_) / scaling.square();
  double error = 0;
  for (std::span rest = profile_->examples; !rest.empty(); rest = rest.subspan(inputs_)) {
    const Eigen::ArrayXf squares = (floats_of(rest.first(inputs_)) * scaling).square();
    for (Eigen::Index first = 0; first < squares.size(); first += static_cast<Eigen::Index>(format.block_size)) {
      const Eigen::Index count = std::min(static_cast<Eigen::Index>(format.block_size), squares.size() - first);
      const auto block = squares.segment(first, count);
      error += (block.min(block.maxCoeff() * step_variance / (127 * 127)) * gains.segment(first, count)).sum();
    }
  }
  return error * static_cast<double>(inputs_) / static_cast<double>(profile_->examples.size());
}

std::vector<float> choose_input_factors(const InputProfile& profile, std::span<const ErrorModel> matrices,
                                        std::span<const BlockFormat> formats, ElementType type, bool rounds_inputs) {
  const auto error_of = [&](std::size_t at, std::span<const float> factors) {
    return matrices[at].of_weights(formats[at], factors) +
           (rounds_inputs ? matrices[at].of_inputs(formats[at], factors) : 0);
  };
  std::vector<double> unscaled;
  Eigen::ArrayXf sizes = Eigen::ArrayXf::Constant(std::ssize(profile.costs), 1e-2F);
  for (const ErrorModel& matrix : matrices) {
    unscaled.push_back(error_of(unscaled.size(), {}));
    if (!std::isnormal(unscaled.back())) return {};
    sizes += floats_of(matrix.weight_powers()) / floats_of(matrix.weight_powers()).mean();
  }
  // The node that applies the factors takes a little time in each run, which a small gain is not worth.
  double least = 0.95 * static_cast<double>(matrices.size());
  std::vector<float> best;
  for (const auto* strengths : {&profile.costs, &profile.powers}) {
    for (const auto& [input_exponent, weight_exponent] :
         {std::pair{0.25F, 0.25F}, {0.25F, 0.6F}, {0.5F, 0.5F}, {0.4F, 0.75F}}) {
      std::vector<float> factors = factors_for(floats_of(*strengths), sizes, input_exponent, weight_exponent, type);
      double error = 0;
      for (std::size_t at = 0; at < matrices.size(); ++at) error += error_of(at, factors) / unscaled[at];
      if (error < least) std::tie(least, best) = std::pair(error, std::move(factors));
    }
  }
  return best;
}

}  // namespace onnxquant
