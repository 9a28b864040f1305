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

/// Stored plans and statistics name tensors of the prepared model. So they say which edition of preparation they were
/// made with, and the model is prepared in that way for them. Each edition adds steps to the one before.
enum class Edition {
  first = 1,
  more_weights = 2,  ///< It turns sparse, bfloat16 and merged constants into float32 weights.
  spelled_out = 3,   ///< It takes fused operators apart, keeps inputs that have defaults, and may fuse norms.
  latest = spelled_out,
};

/// Returns the edition that a stored file names. Rejects one that this release does not know.
Edition edition_numbered(int number);

struct Preparation {
  bool symbolic_shapes = true;
  bool optimization = true;
  bool onnx_shapes = true;
  bool fuses_norms = false;  ///< See `fuse_norms`.
  Edition edition = Edition::latest;
};

/// Converts a normalized model to float32 and at least `base_opset`, then runs the steps that `steps` enables.
Model prepare(Model model, const Preparation& steps, ConstantRunner run, Log& log);

/// Prepares a normalized language model for weights in blocks. It keeps its types, and its weights are not touched.
Model prepare_for_blocks(Model model, const Preparation& steps);

}  // namespace onnxquant
