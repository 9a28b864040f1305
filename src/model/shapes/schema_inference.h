#pragma once

#include "model/shapes/symbolic_tensor.h"

namespace onnxquant {

/// Infers a subgraph's outputs from what is known about its inputs.
using BodyInference = std::function<std::vector<SymbolicTensor>(const Graph&, std::span<const SymbolicTensor>)>;

/// Infers a node's outputs with the inference function of its ONNX schema. `inputs` has null for omitted inputs.
/// Returns nullopt if the operator is unknown, or if the schema rejects the node.
std::optional<std::vector<SymbolicTensor>> infer_by_schema(const Node& node, std::int64_t opset,
                                                           std::span<const SymbolicTensor* const> inputs, Sizes& sizes,
                                                           const BodyInference& infer_body = {});

SymbolicTensor declared(const ValueInfo& info, Sizes& sizes);

}  // namespace onnxquant
