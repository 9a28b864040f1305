#pragma once

#include "model/ops/output_traits.h"

namespace onnxquant {

/// Rearranges two models' outputs for one sample, so that what is no error does not count as one.
///
/// - The rows of a ranked list are paired by likeness, with one pairing for all outputs that have as many rows. A row
///   without a partner is paired with zeros.
/// - A predicted length may differ by one step or 3%, and then only the common part is kept. Beyond that, the shorter
///   output is padded with zeros.
///
/// Outputs that differ in any other way are left as they are.
void align_outputs(std::span<Tensor> expected, std::span<Tensor> actual, std::span<const OutputTraits> traits);

}  // namespace onnxquant
