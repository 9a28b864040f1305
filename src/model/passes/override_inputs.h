#pragma once

#include "model/graph/model.h"

namespace onnxquant {

struct ShapeOverride {
  std::string input;  ///< Empty if the override is matched to an input by its position.
  Shape shape;
};

/// Parses `[NAME=]1x3x224x224`.
ShapeOverride parse_shape_override(const std::string& text);

/// The values of --input-shape and --batch-size.
struct InputShapes {
  std::vector<std::string> shapes;
  std::optional<std::size_t> batch_size;

  [[nodiscard]] bool any() const { return batch_size || !shapes.empty(); }
};

/// Rewrites the shapes of the inputs: first by `shapes`, then their first dimensions by `batch_size`. Other declared
/// shapes are dropped, since they may no longer hold, and the outputs get theirs from inference.
void override_inputs(Model& model, const InputShapes& given);

}  // namespace onnxquant
