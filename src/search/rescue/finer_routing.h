#pragma once

#include "quant/plan/plan.h"

namespace onnxquant {

/// Where a router's scores are close, even the error of 8 bits in an earlier layer sends a token to another expert.
/// This returns the candidate with float16 weights in the layers before the last router. Returns nullopt unless its
/// experts have 8 bits, and most of its bytes.
std::optional<Candidate> with_finer_routing(const Candidate& candidate);

/// A KL divergence that 8-bit weights do not reach by their own error.
inline constexpr double misrouted_kl = 0.003;

}  // namespace onnxquant
