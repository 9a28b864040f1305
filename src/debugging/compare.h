#pragma once

#include "datasets/labels.h"
#include "debugging/tensor_errors.h"

namespace onnxquant {

/// Holds `quantized`, which `with_ports_of` has fitted, against the normalized model that it was made from.
/// Outputs and labels use all samples, and tensors some of them. `labels` may be null.
Comparison compare(const Model& original, const Model& quantized, const Labels* labels, const Workload& work);

}  // namespace onnxquant
