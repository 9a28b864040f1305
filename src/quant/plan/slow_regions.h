#pragma once

#include "quant/placement/placement.h"
#include "runtime/statistics/statistics.h"

// A region is a set of nodes that hand integers to each other. It pays for a conversion wherever values enter or leave
// it, and a region of small layers does not win that back.
namespace onnxquant {

/// Returns the tensors whose sizes `find_slow_regions` reads from the statistics.
std::vector<std::string> sized_tensors(const GraphIndex& index, const Placement& placement);

/// Returns the nodes of all regions that kernel_costs.h expects to be no faster in integers than in float.
std::vector<const Node*> find_slow_regions(const GraphIndex& index, const Placement& placement,
                                           const Statistics& statistics);

/// Estimates a node's time in float, from statistics that have all its float tensors.
double float_nanoseconds(const GraphIndex& index, const Node& node, const Statistics& statistics);

}  // namespace onnxquant
