#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// A random input for a model, with the outputs that ONNX Runtime gives for it as the model is written.
struct TrialRun {
  Feed feed;
  std::vector<Tensor> outputs;
};

/// Runs `model`, normalized or not, on one random input. Fails if no input can be generated, or the run fails.
TrialRun trial_run(const Model& model);

}  // namespace onnxquant
