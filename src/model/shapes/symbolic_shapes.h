#pragma once

#include "base/hash_map.h"
#include "model/shapes/symbolic_tensor.h"

namespace onnxquant {

using SymbolicShapes = HashMap<std::string, SymbolicTensor>;

enum class InputSizes {
  /// Dimensions of one name are equal, as ONNX says.
  named,
  /// Each stands for itself. Some exporters give unrelated dimensions one name, so rewrites use this.
  independent,
};

/// The type of every tensor, with its sizes as expressions in those of the inputs. An input's unnamed dimension is
/// the symbol `input[axis]`. An unknown operator gives what the model declares, and never an error.
/// Nodes must be sorted, and tensor names unique.
SymbolicShapes infer_symbolic_shapes(const Model& model, InputSizes input_sizes);

/// Writes `shapes` into the value_info entries. Inputs and outputs keep what they declare, but an output that
/// declares no shape gets one.
void annotate(Model& model, const SymbolicShapes& shapes);

}  // namespace onnxquant
