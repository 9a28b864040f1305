#pragma once

#include "runtime/executor.h"

// ONNX Runtime takes dimensions with one name to be equal, and lets their tensors share a buffer. Some exporters give
// unrelated dimensions one name. Such a model may run by luck, until new nodes change which tensors share.
namespace onnxquant {

/// A new name for one dimension of a graph input or output.
struct DimensionRename {
  std::string tensor;
  std::size_t axis = 0;
  std::string name;
};

/// Finds the dimensions of a normalized model's inputs and outputs that share a name, but differ in size on some of the
/// first samples. Each gets a warning. The model is run only if shape inference cannot show that its names are right.
std::vector<DimensionRename> find_false_dimension_names(const Model& model, const Samples& samples,
                                                        const Executor& executor);

/// Applies `renames`, and removes the names that the model declares for inner tensors, which shape inference restores
/// where they are true.
void separate_dimension_names(Model& model, std::span<const DimensionRename> renames);

}  // namespace onnxquant
