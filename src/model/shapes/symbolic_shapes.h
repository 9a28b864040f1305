#pragma once

#include "base/hash_map.h"
#include "model/shapes/symbolic_tensor.h"

namespace onnxquant {

using SymbolicShapes = HashMap<std::string, SymbolicTensor>;

enum class InputSizes {
  /// Dimensions with the same name are equal, as the ONNX specification says.
  named,
  /// Each dimension is its own symbol. Rewrites use this, since some exporters give unrelated dimensions one name.
  independent,
};

/// Infers the type of every tensor, with its sizes as expressions in the sizes of the graph inputs. An input's unnamed
/// dimension is the symbol `input[axis]`. An unknown operator is not an error: its outputs get their declared types.
/// Nodes must be sorted, and tensor names unique.
SymbolicShapes infer_symbolic_shapes(const Model& model, InputSizes input_sizes);

/// Writes `shapes` into the value_info entries. Inputs and outputs keep what they declare, but an output that
/// declares no shape gets one.
void annotate(Model& model, const SymbolicShapes& shapes);

}  // namespace onnxquant
