#pragma once

#include "quant/placement/placement.h"
#include "quant/placement/rules.h"

// One range for a tensor fails where its rows differ widely in size: the quiet frames of a recording vanish, and a rare
// token's huge values are clipped. A layer with *row scales* divides each row of its input by that row's largest
// magnitude at run time, and multiplies its output by the same. See quant/lowering/scale_rows.cpp.

namespace onnxquant {

/// A row is rounded to so many levels on each side of zero.
inline constexpr float row_levels = 127;
/// The least that a row is divided by, since it may be all zeros.
inline constexpr float least_row_peak = 1e-30F;

/// Whether the node multiplies rows by a matrix: a MatMul, a Gemm, or a plain Conv along one axis.
bool multiplies_rows(const Node& node, const Shape& weight);

/// Returns the layers of `placement` that may gain from row scales, and are large enough to stay fast with them.
/// `is_dynamic` says that MatMul inputs are quantized at run time, which the placement does not show.
std::vector<const Node*> layers_for_row_scales(const GraphIndex& index, const Placement& placement,
                                               const PlacementRules& rules, bool is_dynamic);

}  // namespace onnxquant
