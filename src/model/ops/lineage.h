#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// The float tensors that hold sizes, indices or positions. Rounding one changes a shape, picks another element or
/// turns a phase, however small the error is against its range.
///
/// They are those computed from shapes alone, and those that steer a rounding, a size or a sine and owe nothing to
/// learned weights.
HashSet<std::string> find_exact_tensors(const GraphIndex& index);

/// The tensors of a filter bank whose powers then go into a logarithm, as in the front end of a model for sound. The
/// logarithm makes the faintest values count as much as the loudest, and 8 bits cannot hold both.
HashSet<std::string> find_spectral_tensors(const GraphIndex& index);

/// The tensors that are divided by, or whose logarithm is taken, so that a small value must not round to zero.
HashSet<std::string> find_divisors(const GraphIndex& index);

/// The computed tensors into which a constant below `limit` is mixed as a mask. Samples need not show it: it may mask
/// nothing in any of them.
HashSet<std::string> find_masked_tensors(const GraphIndex& index, float limit);

}  // namespace onnxquant
