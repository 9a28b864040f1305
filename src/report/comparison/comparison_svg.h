#pragma once

#include "evaluation/sensitivity/comparison.h"

namespace onnxquant {

// The charts of the page, as inline SVG that takes its colours from the page's classes.

/// Each tensor's closeness in running order, and each node's own.
std::string error_along_graph(const Comparison& comparison);

/// The float model's values of a tensor that has a range, with that range.
std::string histogram_with_range(const Comparison::Activation& tensor);

}  // namespace onnxquant
