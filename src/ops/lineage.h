#pragma once

#include <string>
#include <unordered_set>

#include "graph/index.h"

namespace onnxquant {

/// The float tensors that hold sizes, indices or positions. Rounding one changes a shape, picks another element or
/// turns a phase, however small the error is against its range.
///
/// They are those computed from shapes alone, and those that steer a rounding, a size or a sine and owe nothing to
/// learned weights.
std::unordered_set<std::string> find_exact_tensors(const GraphIndex& index);

/// The tensors of a filter bank whose powers then go into a logarithm, as in the front end of a model for sound. The
/// logarithm makes the faintest values count as much as the loudest, and 8 bits cannot hold both.
std::unordered_set<std::string> find_spectral_tensors(const GraphIndex& index);

/// The computed tensors into which a constant below `limit` is mixed as a mask. Samples need not show it: it may mask
/// nothing in any of them.
std::unordered_set<std::string> find_masked_tensors(const GraphIndex& index, float limit);

}  // namespace onnxquant
