#pragma once

#include "model/ops/matrices.h"
#include "model/ops/operators.h"

// ONNX Runtime's MoE operator. A router scores the experts for each token, and the best few each multiply it by two
// matrices.

namespace onnxquant {

inline bool is_mixture(const Node& node) { return node.op_type == "MoE" && node.domain == runtime_domain; }

/// The inputs that hold the experts' first and second matrices. Each is followed by its bias.
inline constexpr std::array<std::size_t, 2> expert_inputs{2, 4};

/// Returns the matrices that a mixture has at one of those inputs, as one with the outputs of all its experts. Returns
/// nullopt unless it has the form that the CPU can run quantized: SwiGLU, with the gates between the other outputs.
std::optional<WeightMatrix> stacked_experts(const GraphIndex& index, const Node& node, std::size_t input);

/// Returns the last nodes with a matrix before each mixture's scores.
HashSet<const Node*> find_routers(const GraphIndex& index);

}  // namespace onnxquant
