#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// Finds the float tensors that hold sizes, indices or positions. Quantizing one changes a shape, selects another
/// element or shifts a phase, however small the error is relative to its range.
///
/// These are the tensors that are computed from shapes alone, and those that determine a rounding, a size or the angle
/// of a sine without depending on learned weights. The coordinates at which an image is sampled count even if they do.
HashSet<std::string> find_exact_tensors(const GraphIndex& index);

/// Finds the tensors of a filter bank whose squared outputs go into a logarithm, as in an audio model's front end. The
/// logarithm makes the faintest values count as much as the loudest, and no format short of float32 holds both.
HashSet<std::string> find_spectral_tensors(const GraphIndex& index);
inline constexpr std::string_view spectrum_reason = "it computes a spectrum whose logarithm is taken";

/// Finds the tensors that are divisors or inputs of a logarithm, in which a small value must not round to zero.
HashSet<std::string> find_divisors(const GraphIndex& index);

/// Finds the tensors on the way from a square to a root or a divisor, as in a magnitude or a norm that is spelled out,
/// and the reciprocal of that divisor. Squares span twice as many octaves as their values, and the root or the division
/// brings the smallest of them out.
HashSet<std::string> find_squared_divisors(const GraphIndex& index);

/// Finds the computed tensors into which a constant below `limit` is mixed as a mask. Calibration may not reveal them,
/// since the mask may hide nothing in any of the samples.
HashSet<std::string> find_masked_tensors(const GraphIndex& index, float limit);

}  // namespace onnxquant
