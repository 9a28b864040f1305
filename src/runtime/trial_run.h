#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// A random input for a model, with the outputs that ONNX Runtime gives for it as the model is written.
struct TrialRun {
  Feed feed;
  std::vector<Tensor> outputs;
};

/// `model` need not be normalized. Fails where no input can be drawn, or the model does not run on it.
TrialRun trial_run(const Model& model);

}  // namespace onnxquant
