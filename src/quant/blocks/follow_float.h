#pragma once

#include "quant/blocks/input_profile.h"
#include "quant/blocks/layer_walk.h"

namespace onnxquant {

/// The same windows at one level, behind the layers that are already rounded and behind the float ones.
struct BothStates {
  std::span<const Feed> rounded;
  std::span<const Feed> exact;
};

/// Returns the matrix that comes closest, by least squares, to giving the float model's results from the rounded
/// layers' inputs. Where its result is added to the residual stream, it makes up for that stream's error too.
/// `profile` is that of those inputs, and must have its Cholesky factor.
WeightMatrix following_float(const WeightMatrix& matrix, const LayerWalk::Layer& layer, const BothStates& states,
                             const InputProfile& profile, std::size_t threads);

}  // namespace onnxquant
