#pragma once

#include "model/passes/override_inputs.h"
#include "model/passes/passes.h"

namespace onnxquant {

/// Older models are raised to this opset, which integer MaxPool and per-channel scales need. It also spares the passes
/// from handling older forms of each operator.
inline constexpr std::int64_t base_opset = 13;

/// Prepares a model for GraphIndex without changing what it computes. Inlines functions, makes names unique, sorts the
/// nodes, and turns Constant nodes into initializers.
void normalize(Model& model);

/// Normalizes the model, and gives its inputs the shapes that the user asks for.
Model normalized(Model model, const InputShapes& shapes = {});

struct Preparation {
  bool symbolic_shapes = true;
  bool optimization = true;
  bool onnx_shapes = true;
  /// Whether the steps run that turn more tensors into float32 weights. A plan of version 1 names tensors that they
  /// remove.
  bool finds_more_weights = true;
};

/// Converts a normalized model to float32 and at least `base_opset`, then runs the steps that `steps` enables.
Model prepare(Model model, const Preparation& steps, ConstantRunner run, Log& log);

/// Prepares a normalized language model for weights in blocks. It keeps its types, and its weights are not touched.
Model prepare_for_blocks(Model model, const Preparation& steps);

}  // namespace onnxquant
