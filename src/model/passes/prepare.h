#pragma once

#include "model/passes/override_inputs.h"
#include "model/passes/passes.h"

namespace onnxquant {

/// Integer MaxPool and per-channel scales need it. With one lowest opset, the passes know one form of each operator.
inline constexpr std::int64_t base_opset = 13;

/// Makes a model fit to be indexed, and changes no computation: functions inlined, names unique, nodes sorted, and
/// constants in initializers.
void normalize(Model& model);

/// Normalizes the model, and gives its inputs the shapes that the user asks for.
Model normalized(Model model, const InputShapes& shapes = {});

struct Preparation {
  bool symbolic_shapes = true;
  bool optimization = true;
  bool onnx_shapes = true;
};

/// Brings a normalized model to float32 and `base_opset`, then runs the three steps.
Model prepare(Model model, const Preparation& steps, ConstantRunner run, Log& log);

}  // namespace onnxquant
