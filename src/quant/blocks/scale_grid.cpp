#include "quant/blocks/scale_grid.h"

#include <Eigen/Core>

namespace onnxquant {
namespace {

// 256 codes then span a factor of 7000, and neighbours differ by 3.5%.
constexpr float codes_per_doubling = 20;

float nearest_scale(float scale, ElementType type) {
  constexpr float largest_half = 65'504;
  if (type == ElementType::float16)
    return scale > largest_half ? scale : static_cast<float>(Eigen::half(std::max(scale, 0x1p-24F)));
  scale = std::max(scale, 0x1p-60F);
  return type == ElementType::bfloat16 ? static_cast<float>(Eigen::bfloat16(scale)) : scale;
}

float largest_weight(const WeightMatrix& matrix, std::span<const float> input_factors) {
  constexpr std::size_t at_once = 256;
  float peak = 0;
  for (std::size_t first = 0; first < matrix.outputs(); first += at_once) {
    const std::size_t count = std::min(at_once, matrix.outputs() - first);
    const std::vector<float> weights = read_outputs(matrix, first, count);
    for (std::size_t input = 0; input < matrix.inputs(); ++input) {
      const float own = Eigen::ArrayXf::Map(&weights[input * count], static_cast<Eigen::Index>(count)).abs().maxCoeff();
      peak = std::max(peak, input_factors.empty() ? own : own / input_factors[input]);
    }
  }
  return peak;
}

}  // namespace

ScaleGrid::ScaleGrid(const WeightMatrix& matrix, const BlockFormat& format, std::span<const float> input_factors)
    : type_(matrix.scale_type()) {
  if (type_ != ElementType::uint8) return;
  const float largest = largest_weight(matrix, input_factors) / static_cast<float>(format.highest() - format.middle());
  for (std::size_t code = 0; code < scale_codes; ++code)
    coded_.push_back(nearest_scale(largest * std::exp2(-static_cast<float>(code) / codes_per_doubling), matrix.type));
}

void ScaleGrid::find(std::span<const float> widest, std::size_t steps, std::span<float> scales) const {
  constexpr float step = 0.03F;
  std::ranges::transform(widest, scales.begin(), [&](float start) {
    if (coded_.empty()) return nearest_scale(start * (1 - (step * static_cast<float>(steps))), type_);
    // The first step is the least scale that clips nothing.
    const float code =
        std::log2(coded_.front() / std::clamp(start, coded_.back(), coded_.front())) * codes_per_doubling;
    return coded_[std::min(static_cast<std::size_t>(code) + steps, scale_codes - 1)];
  });
}

}  // namespace onnxquant
