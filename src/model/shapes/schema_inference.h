#pragma once

#include "model/shapes/symbolic_tensor.h"

namespace onnxquant {

/// Infers a subgraph's outputs from what its inputs will be.
using BodyInference = std::function<std::vector<SymbolicTensor>(const Graph&, std::span<const SymbolicTensor>)>;

/// Asks the inference function of a node's ONNX schema about its outputs. `inputs` has null for omitted ones.
/// Empty where the operator is unknown, or the schema objects.
std::optional<std::vector<SymbolicTensor>> infer_by_schema(const Node& node, std::int64_t opset,
                                                           std::span<const SymbolicTensor* const> inputs, Sizes& sizes,
                                                           const BodyInference& infer_body = {});

/// What a model declares for a tensor.
SymbolicTensor declared(const ValueInfo& info, Sizes& sizes);

}  // namespace onnxquant
