#include "quant/blocks/round_matrix.h"

#include <Eigen/Core>

#include "base/os/system.h"
#include "base/parallel.h"
#include "model/tensor/convert.h"
#include "quant/algorithms/gptq_kernel.h"
#include "quant/blocks/scale_grid.h"

namespace onnxquant {
namespace {

using Eigen::Index;
using Weights = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Strip = Eigen::Array<float, 1, Eigen::Dynamic>;

constexpr std::size_t outputs_at_once = 96;

// Adding 1.5 * 2^23 rounds to an integer, and vectorizes on any CPU.
template <typename Values>
auto to_nearest(const Values& values) {
  constexpr float no_fraction = 0x1.8p23F;
  return (values + no_fraction) - no_fraction;
}

// Rounds some outputs of a matrix. They do not affect each other, so each step works on all of them at once.
class StripRounder {
 public:
  StripRounder(const WeightMatrix& matrix, const BlockFormat& format, const InputProfile* profile,
               const ScaleGrid& grid, std::size_t first, std::size_t count)
      : format_(format),
        grid_(&grid),
        profile_(profile),
        highest_(format.highest()),
        block_size_(static_cast<Index>(format.block_size)),
        weights_(Eigen::Map<const Weights>(read_outputs(matrix, first, count).data(),
                                           static_cast<Index>(matrix.inputs()), static_cast<Index>(count))),
        scales_(format.blocks(matrix.inputs()), count),
        zero_points_(scales_.rows(), scales_.cols()),
        values_(weights_.size()) {}

  UnpackedBlocks run() && {
    for (Index block = 0; block < scales_.rows(); ++block) search_range(block);
    if (profile_ && !profile_->factor.empty()) {
      round_by_gptq();
    } else {
      for (Index input = 0; input < weights_.rows(); ++input) round_row(input, weights_.row(input));
    }
    UnpackedBlocks result{std::move(values_), {scales_.data(), scales_.data() + scales_.size()}};
    for (const float zero_point : std::span(zero_points_.data(), zero_points_.size()))
      result.zero_points.push_back(static_cast<std::uint8_t>(zero_point));
    return result;
  }

 private:
  [[nodiscard]] float factor_of(Index input) const {
    return profile_ && !profile_->input_factors.empty() ? profile_->input_factors[input] : 1;
  }

  [[nodiscard]] Strip stored_scales(const Strip& widest, std::size_t steps) const {
    Strip scales(widest.size());
    grid_->find(std::span(widest.data(), widest.size()), steps, std::span(scales.data(), scales.size()));
    return scales;
  }

  // Tries narrower and narrower grids, each with the two zero points that centre it best.
  void search_range(Index block) {
    const Index first = block * block_size_;
    Weights scaled = weights_.middleRows(first, std::min(block_size_, weights_.rows() - first));
    Eigen::ArrayXf costs(scaled.rows());
    Strip low = Strip::Zero(scaled.cols());
    Strip high = low;
    for (Index row = 0; row < scaled.rows(); ++row) {
      const float factor = factor_of(first + row);
      scaled.row(row) /= factor;
      costs[row] = (profile_ ? profile_->costs[first + row] : 1) * factor * factor;
      low = low.min(scaled.row(row));
      high = high.max(scaled.row(row));
    }
    const float middle = format_.middle();
    const Strip widest =
        format_.symmetric ? (high / (highest_ - middle)).max(-low / middle).eval() : ((high - low) / highest_).eval();
    Strip least = Strip::Constant(scaled.cols(), std::numeric_limits<float>::infinity());
    scales_.row(block) = stored_scales(widest, 0);
    zero_points_.row(block) = middle;
    const auto consider = [&](const Strip& scales, const Strip& zero_points) {
      const Strip inverses = scales.inverse();
      const Strip lowest = -zero_points;
      const Strip highest = highest_ - zero_points;
      Strip errors = Strip::Zero(scaled.cols());
      for (Index row = 0; row < scaled.rows(); ++row)
        errors +=
            (scaled.row(row) - (to_nearest((scaled.row(row) * inverses).max(lowest).min(highest)) * scales)).square() *
            costs[row];
      scales_.row(block) = (errors < least).select(scales, scales_.row(block));
      zero_points_.row(block) = (errors < least).select(zero_points, zero_points_.row(block));
      least = least.min(errors);
    };
    // Clipping gains nothing with 8 bits, and much with 2.
    const std::size_t attempts = format_.bits() == 8 ? 1 : 8;
    const std::size_t stride = format_.bits() == 2 ? 3 : 1;
    for (std::size_t attempt = 0; attempt < attempts; ++attempt) {
      const Strip scales = stored_scales(widest, attempt * stride);
      if (format_.symmetric) {
        consider(scales, Strip::Constant(scales.size(), middle));
        continue;
      }
      const Strip centred = (highest_ - ((high + low) / scales)) / 2;
      for (const float side : {-0.5F, 0.5F}) consider(scales, to_nearest((centred + side).max(0).min(highest_)));
    }
  }

  // Stores the quantized values that are nearest to `wanted`, and returns the weights that they stand for.
  Strip round_row(Index input, const Strip& wanted) {
    const auto zero_points = zero_points_.row(input / block_size_);
    const Strip steps = scales_.row(input / block_size_) * factor_of(input);
    const Strip values = to_nearest(((wanted / steps) + zero_points).max(0).min(highest_));
    std::ranges::transform(values, &values_[input * values.size()],
                           [](float value) { return static_cast<std::uint8_t>(value); });
    return (values - zero_points) * steps;
  }

  void round_by_gptq() {
    const Index outputs = weights_.cols();
    round_rows_in_turn(matrix_block(profile_->factor, profile_->order.size()), static_cast<std::size_t>(outputs),
                       [&](std::size_t row, std::span<const float> shift, std::span<float> error) {
                         const auto input = static_cast<Index>(profile_->order[row]);
                         const Strip wanted = weights_.row(input) + Strip::Map(shift.data(), outputs);
                         Strip::Map(error.data(), outputs) = weights_.row(input) - round_row(input, wanted);
                       });
  }

  BlockFormat format_;
  const ScaleGrid* grid_;
  const InputProfile* profile_;
  float highest_;
  Index block_size_;
  Weights weights_;
  Weights scales_;
  Weights zero_points_;
  std::vector<std::uint8_t> values_;
};

BlockWeight round_outputs(const WeightMatrix& matrix, const BlockFormat& format, const InputProfile* profile,
                          std::size_t start, std::size_t count, std::size_t threads) {
  const ScaleGrid grid(matrix, format, profile ? profile->input_factors : std::span<const float>{});
  BlockPacker packer(format, matrix.inputs(), count);
  parallel_for((count + outputs_at_once - 1) / outputs_at_once, threads, [&](std::size_t strip) {
    const std::size_t first = strip * outputs_at_once;
    packer.add(
        first,
        StripRounder(matrix, format, profile, grid, start + first, std::min(outputs_at_once, count - first)).run());
  });
  release_if_mapped(matrix.stored.data());
  BlockWeight weight = std::move(packer).finish(matrix.type);
  weight.has_coded_scales = matrix.scale_type() == ElementType::uint8;
  if (profile && !profile->input_factors.empty())
    weight.input_factors = convert(Tensor::vector(profile->input_factors), matrix.type);
  return weight;
}

}  // namespace

BlockWeight round_matrix(const WeightMatrix& matrix, const BlockFormat& format, const InputProfile* profile,
                         std::size_t threads) {
  const std::size_t wide = format.wide_outputs;
  BlockWeight weight = round_outputs(matrix, format, profile, wide, matrix.outputs() - wide, threads);
  if (wide > 0) weight.front = {round_outputs(matrix, format.wide_part(), profile, 0, wide, threads)};
  return weight;
}

}  // namespace onnxquant
