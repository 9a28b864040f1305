#pragma once

#include "quant/blocks/follow_float.h"
#include "quant/blocks/input_scaling.h"
#include "quant/blocks/layer_walk.h"
#include "quant/blocks/select_matrices.h"

namespace onnxquant {

/// What the passes over a decoder's matrices share.
struct BlockJob {
  const Model* model = nullptr;  ///< It is normalized.
  const Decoder* decoder = nullptr;
  const BlockRecipe* recipe = nullptr;
  std::span<const WeightMatrix> matrices;
  std::span<const SelectedMixture> mixtures;
  const Executor* executor = nullptr;

  [[nodiscard]] bool rounds_inputs(const BlockFormat& format) const {
    return format.bits() != 4 || recipe->integer_compute != false;
  }
};

/// Returns a text for each matrix that stands for its values and its format, by which other graphs can find it again.
std::vector<std::string> identities_of(const BlockJob& job, std::span<const BlockFormat> formats);

/// Receives a matrix that has just been rounded, with the model of its error and its input factors.
using RoundedVisitor = std::function<void(std::size_t matrix, BlockWeight weight, const ErrorModel& errors,
                                          std::span<const float> factors)>;

/// Returns the weights that a matrix is to be rounded from, given the profile of its inputs.
using WeightSource = std::function<WeightMatrix(std::size_t matrix, const InputProfile& profile)>;

/// Rounds matrices that are multiplied by the same `inputs`. Without any, it rounds to the nearest.
void round_group(const BlockJob& job, std::span<const std::size_t> group, std::span<const Tensor> inputs,
                 std::span<const BlockFormat> formats, const RoundedVisitor& visit, const WeightSource& source = {});

/// Rounds each matrix whose last layer is at `level`, from the inputs that the rounded states hold for it. If there
/// are exact ones too, it follows the float model.
void round_level(const BlockJob& job, const LayerWalk& walk, std::size_t level, const BothStates& states,
                 std::span<const BlockFormat> formats, const RoundedVisitor& visit);

/// Returns the kernels of a level's layers. Those of a matrix that `rounded` lacks compute with the float weights.
std::vector<LayerKernel> kernels_of(const BlockJob& job, const LayerWalk& walk, std::size_t level,
                                    const std::map<std::size_t, BlockWeight>& rounded);

/// These two start the windows, and take all states past a level.
std::vector<Feed> start_windows(const LayerWalk& walk, std::span<const TokenIds> windows, std::size_t threads);
void pass_level(const LayerWalk& walk, std::size_t level, std::span<const LayerKernel> kernels, std::span<Feed> states,
                std::size_t threads);

/// Rounds all matrices in one pass over the windows. Each is fitted to the inputs that its quantized predecessors give.
/// Without windows, the weights are rounded to the nearest. The matrices of experts follow the others. Their formats
/// may follow too, one for each mixture; otherwise they have the recipe's.
std::vector<BlockedMatrix> round_in_order(const BlockJob& job, std::span<const BlockFormat> formats,
                                          std::span<const TokenIds> windows);

}  // namespace onnxquant
