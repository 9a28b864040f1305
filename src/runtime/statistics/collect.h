#pragma once

#include "model/graph/index.h"
#include "runtime/executor.h"
#include "runtime/statistics/statistics.h"

namespace onnxquant {

/// A tensor whose channels are each multiplied by a factor before its values are counted. That gives the statistics
/// of a rescaled model from a run of the original one.
struct ScaledTensor {
  std::string tensor;
  std::vector<float> factors;     ///< Empty to count the values as they are.
  std::size_t trailing_axes = 0;  ///< How many axes follow that of the channels.
};

/// Runs the model once, and returns one `Statistics` for each request. A request maps the name that a result is to
/// have to what is measured for it. `others` see the same run. The order of the samples does not show in the result.
std::vector<Statistics> collect_statistics(const Model& model,
                                           std::span<const std::map<std::string, ScaledTensor>> requests, Detail detail,
                                           const Samples& samples, const Executor& executor,
                                           std::vector<Observer> others = {});

/// A request for these tensors as they are.
std::map<std::string, ScaledTensor> unscaled(std::span<const std::string> tensors);

/// The float32 tensors that are computed or fed, and so can have statistics.
std::vector<std::string> float_activations(const GraphIndex& index);

}  // namespace onnxquant
