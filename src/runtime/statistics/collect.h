#pragma once

#include "model/graph/index.h"
#include "runtime/executor.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// A tensor whose channels are each multiplied by a factor before its values are counted. That gives the statistics
/// of a rescaled model from a run of the original one.
struct ScaledTensor {
  std::string tensor;
  std::vector<float> factors;     ///< If it is empty, the values are counted as they are.
  std::size_t trailing_axes = 0;  ///< The number of axes after the channel axis.
};

/// Runs the model once over the samples, and returns one `Statistics` for each request, whatever the samples' order. A
/// request maps each name in the result to the tensor that is measured for it. `others` observe the same run.
std::vector<Statistics> collect_statistics(const Model& model,
                                           std::span<const std::map<std::string, ScaledTensor>> requests, Detail detail,
                                           const Samples& samples, const Executor& executor,
                                           std::vector<Observer> others = {});

/// Returns a request that measures each of `tensors` under its own name, without factors.
std::map<std::string, ScaledTensor> unscaled(std::span<const std::string> tensors);

/// Returns the float32 tensors that are computed or fed. Only those can have statistics.
std::vector<std::string> float_activations(const GraphIndex& index);

}  // namespace onnxquant
