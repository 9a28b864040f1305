#pragma once

#include <functional>

#include "datasets/samples.h"
#include "graph/model.h"
#include "onnxquant/options.h"

namespace onnxquant {

/// Looks at some tensors whenever they are computed.
struct Watcher {
  std::vector<std::string> tensors;
  /// Called from several threads at once. `sample` is the index in the data set, and `tensor` that in `tensors`.
  std::function<void(std::size_t sample, std::size_t tensor, std::span<const float> values, const Shape& shape)> see;
};

/// How a model is run over samples.
struct Runner {
  std::size_t threads = 1;
  Provider provider = Provider::cpu;
  Log* log = nullptr;
};

/// Runs the model once over the samples, for all watchers together, and keeps no activation.
void watch(const Model& model, std::span<const Watcher> watchers, const Samples& samples, std::string_view stage,
           const Runner& runner);

}  // namespace onnxquant
