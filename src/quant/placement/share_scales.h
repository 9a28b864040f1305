#pragma once

#include <vector>

#include "quant/formats/quantizer.h"
#include "quant/placement/integer_region.h"

namespace onnxquant {

/// The quantizers of a region's activations.
///
/// Tensors on both sides of a node that moves or clamps values share one, and so does a Concat's output with each
/// input that nothing else reads, which saves a second rounding. A quantizer's range spans only the tensors that some
/// node computes with: for Conv, Relu, MaxPool, Conv, that is the pool's output.
std::vector<Quantizer> share_scales(const GraphIndex& index, const IntegerRegion& region, const Format& format,
                                    const TargetTraits& target);

}  // namespace onnxquant
